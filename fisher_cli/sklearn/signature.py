"""The estimator's signature and docstring, derived from the declarations of the options."""

import inspect

from fisher_cli.messages.syntax import PYTHON
from fisher_cli.options.estimator import ESTIMATOR_DECLARATIONS

# scikit-learn's convention is None, and not an empty collection, for a parameter that is not given.
PARAMETER_DEFAULTS = {
    name: None if declaration.default == () else declaration.default
    for name, declaration in ESTIMATOR_DECLARATIONS.items()
}


def declare_parameters[Estimator](estimator_class: type[Estimator]) -> type[Estimator]:
    """List each parameter in the signature of `__init__` and in the class's docstring.

    scikit-learn reads the names and the defaults from that signature.

    Parameters
    ----------
    estimator_class : type
        A class whose `__init__` takes the parameters as `**keywords`.
    """
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    lines = [inspect.cleandoc(estimator_class.__doc__ or ""), "", "Parameters", "----------"]
    for name, declaration in ESTIMATOR_DECLARATIONS.items():
        default = PARAMETER_DEFAULTS[name]
        parameters.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=default,
                annotation=declaration.python_type,
            )
        )
        lines.append(f"{name} : {declaration.python_type}, default {default!r}")
        lines.append(f"    {PYTHON.render(declaration.python_help)}")
    estimator_class.__init__.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    estimator_class.__doc__ = "\n".join(lines)
    return estimator_class
