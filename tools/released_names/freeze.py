"""python -m tools.released_names.freeze src overlay > LIST: the public names of a release, read without running it."""

import ast
import sys
from pathlib import Path


def names_in(source):
    trees = {path: ast.parse(path.read_text(encoding="utf-8")).body for path in sorted(source.rglob("*.py"))}
    everywhere = {node.name: node for body in trees.values() for node in body if isinstance(node, ast.ClassDef)}
    for path, body in trees.items():
        parts = path.relative_to(source).with_suffix("").parts
        module = ".".join(parts).removesuffix(".__init__")
        # The underscore of `triton._forge` only keeps it apart from upstream's names.
        is_private = any(part.startswith("_") for part in module.removeprefix("triton._forge").split("."))
        if is_private or parts[-1].startswith(("test_", "conftest", "hook-")):
            continue
        yield module
        classes = everywhere | {node.name: node for node in body if isinstance(node, ast.ClassDef)}
        names = dict.fromkeys([*_defined(body, classes), *_exported(body)])
        yield from (f"{module}:{name}" for name in names)


def _exported(body):
    for node in body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            yield from (name.value for name in node.value.elts if isinstance(name, ast.Constant))


def _defined(body, classes):
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            bound = (each for target in targets for each in getattr(target, "elts", [target]))
            yield from (each.id for each in bound if isinstance(each, ast.Name) and not each.id.startswith("_"))
        elif isinstance(node, ast.FunctionDef) and (node.name == "__init__" or not node.name.startswith("_")):
            # A decorator such as triton.jit or property makes something that is not called as it was written.
            plain = all(_keeps_the_signature(each) for each in node.decorator_list)
            yield node.name + (_signature(node.args) if plain else "")
        elif isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield node.name + (f"({', '.join(_fields(node, classes).values())})" if _is_dataclass(node) else "")
            yield from (f"{node.name}.{name}" for name in _defined(node.body, classes))


def _keeps_the_signature(decorator):
    return ast.unparse(decorator).rpartition(".")[2] in ("cache", "contextmanager", "staticmethod")


def _signature(arguments):
    positional = [*arguments.posonlyargs, *arguments.args]
    required = len(positional) - len(arguments.defaults)
    words = [each.arg + "=" * (at >= required) for at, each in enumerate(positional)]
    if arguments.posonlyargs:
        words.insert(len(arguments.posonlyargs), "/")
    words += [f"*{arguments.vararg.arg}"] if arguments.vararg else ["*"] * bool(arguments.kwonlyargs)
    words += [each.arg + "=" * bool(has) for each, has in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    return f"({', '.join([*words, *([f'**{arguments.kwarg.arg}'] if arguments.kwarg else [])])})"


def _is_dataclass(node):
    return any("dataclass" in ast.unparse(each) for each in node.decorator_list)


def _fields(node, classes):
    fields = {}
    for base in node.bases:
        parent = classes.get(ast.unparse(base).rpartition(".")[2])
        fields |= _fields(parent, classes) if parent not in (None, node) else {}
    for field in (each for each in node.body if isinstance(each, ast.AnnAssign)):
        value = ast.unparse(field.value) if field.value else ""
        if "ClassVar" not in ast.unparse(field.annotation) and "init=False" not in value:
            has_default = bool(value) and (not value.startswith("field(") or "default" in value)
            fields[field.target.id] = field.target.id + "=" * has_default
    return fields


if __name__ == "__main__":
    print(*(name for source in sys.argv[1:] for name in names_in(Path(source))), sep="\n")
