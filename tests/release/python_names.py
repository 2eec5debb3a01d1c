"""Public Python names, as lines such as `package.module:Class.method(self, a, b=, *, c=)`."""

import ast
import importlib
import inspect
import pkgutil
from inspect import Parameter

from harness.resolver import ROOT

PACKAGES = ("analysis/adtls_analysis", "bench/adtls_bench")


def public_names():
    for package in map(ROOT.joinpath, PACKAGES):
        for file in sorted(set(package.rglob("*.py")) - {package / "__main__.py"}):
            parts = file.relative_to(package.parent).with_suffix("").parts
            module = ".".join(parts).removesuffix(".__init__")
            names = [*_defined_in(ast.parse(file.read_text()))]
            names += getattr(importlib.import_module(module), "__all__", [])
            for name in ["", *dict.fromkeys(names)]:
                yield f"{module}:{name}{_call_of(_find(f'{module}:{name}'))}"


def _defined_in(scope):
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names = [node.name]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            assigned = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = [part for target in assigned for part in ast.walk(target)]
            names = [part.id for part in parts if isinstance(part, ast.Name)]
        else:
            continue
        for name in names:
            if not name.startswith("_"):
                yield name
                if isinstance(node, ast.ClassDef):
                    yield from (f"{name}.{member}" for member in _defined_in(node))


def _find(name):
    """A field without a default is no attribute of its class, and is found as None."""
    module, _, path = name.partition(":")
    owner, _, member = path.rpartition(".")
    if owner:
        classes = pkgutil.resolve_name(f"{module}:{owner}").__mro__
        if any(member in inspect.get_annotations(base) for base in classes):
            return None
    return pkgutil.resolve_name(name)


def _signature_of(found):
    if not (inspect.isroutine(found) or inspect.isclass(found)):
        return None
    try:
        return inspect.signature(found)
    except ValueError:  # a class whose constructor is built in, such as an exception
        return None


def _call_of(found):
    signature = _signature_of(found)
    if not signature or hasattr(found, "__members__"):  # an enum's differs by Python version
        return ""
    words = []
    for parameter in signature.parameters.values():
        if parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            return ""
        if parameter.kind == Parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        words.append(parameter.name + ("" if parameter.default is Parameter.empty else "="))
    return f"({', '.join(words)})"


def problem_with(line):
    """Says why a caller written for this line would fail today, or gives None."""
    name, has_call, call = line.partition("(")
    try:
        found = _find(name)
        if has_call:
            _try_calls(inspect.signature(found), call.removesuffix(")").replace(",", " ").split())
    except (ImportError, AttributeError, TypeError) as error:
        return f"{line}: {error}"
    return None


def _try_calls(signature, words):
    names = [word.removesuffix("=") for word in words]
    signature.bind(**{name: None for name in names if name != "*"})
    signature.bind(**{word: None for word in words if word.isidentifier()})
    positional = names[: names.index("*")] if "*" in names else names
    bound = signature.bind_partial(*positional).arguments
    if any(bound.get(name, name) != name for name in positional):
        raise TypeError("the parameters have changed places")
