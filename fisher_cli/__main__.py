from fisher_cli.cli.main import main

main()
