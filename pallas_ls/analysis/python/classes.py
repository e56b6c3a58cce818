"""Classes, dataclasses, named tuples and enums."""

import ast

from pallas_ls.analysis.arguments import Call
from pallas_ls.analysis.evaluator import ATTRIBUTES, CALLERS, NODES, Evaluator, handles
from pallas_ls.analysis.python.names import bind_name
from pallas_ls.analysis.terms import MISSING, Value, part, unknown
from pallas_ls.analysis.values import (
    Api,
    Class,
    Descriptor,
    Function,
    Instance,
    Made,
    Native,
    Partial,
    Scope,
    api,
    has_gap,
)
from pallas_ls.source.syntax import Site

_ENUMS = ("enum.Enum", "enum.IntEnum", "enum.StrEnum")
_NAMED_TUPLES = ("typing.NamedTuple", "typing_extensions.NamedTuple")
_RECORD_BASES = (*_NAMED_TUPLES, "flax.struct.PyTreeNode")


@handles(NODES, ast.ClassDef)
def _define(ev: Evaluator, node: ast.ClassDef) -> Value:
    bases = [ev.evaluate(base) for base in node.bases]
    scope = Scope(ev.scope)
    scope.is_class = True
    with ev.using(scope=scope):
        ev.run(node.body)
    fields = {name: site for b in bases if isinstance(b, Class) for name, site in b.fields.items()}
    for statement in node.body:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            annotation = ev.site(statement.annotation)
            if not any(word in annotation.text for word in ("ClassVar", "KW_ONLY")):
                fields[statement.target.id] = annotation
    cls = Class(node.name, bases, scope, fields)
    cls.is_tuple = any(cls.inherits(api(name)) for name in _NAMED_TUPLES)
    cls.is_record = any(cls.inherits(api(name)) for name in _RECORD_BASES) or any(
        isinstance(base, Class) and base.is_record for base in bases
    )
    for method in scope.methods:
        method.owner = cls
    if any(cls.inherits(api(name)) for name in _ENUMS):
        _make_members(cls)
    for written in node.decorator_list:
        decorator = ev.evaluate(written)
        if isinstance(decorator, (Api, Partial)):
            ev.apply(decorator, ev.site(written), cls)
    bind_name(ev, node.name, cls)
    return False


def _make_members(cls: Class) -> None:
    is_string = cls.inherits(api("enum.StrEnum")) or cls.inherits(api("str"))
    is_plain = is_string or cls.inherits(api("enum.IntEnum")) or cls.inherits(api("int"))
    slots = cls.scope.slots
    for name, value in slots.items():
        if not name.startswith("_") and not isinstance(value, (Function, Descriptor, Native)):
            if isinstance(value, Made) and value.name == "enum.auto":
                value = name.lower() if is_string else unknown()
            member = Instance(cls, {"_name_": name, "name": name, "value": value})
            slots[name] = value if is_plain else member


@handles(CALLERS, Class)
def _instantiate(ev: Evaluator, cls: Class, call: Call) -> Value:
    initializer = cls.lookup("__init__")
    if any(cls.inherits(api(name)) for name in _ENUMS) or cls.lookup("__new__") is not MISSING:
        return unknown(*call.args)
    instance = Instance(cls, {}, None if cls.is_record else unknown())
    if initializer is not MISSING:
        ev.call(Partial(initializer, (instance,)), call)
    elif cls.is_record:
        _fill_fields(ev, instance, call)
        if (finish := cls.lookup("__post_init__")) is not MISSING:
            ev.apply(finish, call.site, instance)
    return instance


def _fill_fields(ev: Evaluator, instance: Instance, call: Call) -> None:
    cls = instance.cls
    # A base that is not followed may put fields of its own first.
    by_position = not has_gap(call.args) and all(isinstance(b, (Class, Api)) for b in cls.bases)
    given = dict(zip(cls.fields, call.args, strict=False)) if by_position else {}
    given |= call.kwargs
    for name in cls.fields:
        if name in given:
            instance.slots[name] = given[name]
        elif call.open or (call.args and not by_position):
            instance.slots[name] = unknown()
        else:
            default = field_default(ev, cls, name, call.site)
            instance.slots[name] = unknown() if default is MISSING else default


def field_default(ev: Evaluator, cls: Class, name: str, site: Site) -> Value:
    default = cls.lookup(name)
    if not (isinstance(default, Made) and default.name == "field"):
        return default
    if "default_factory" in default.fields:
        return ev.apply(default.fields["default_factory"], site)
    return default.fields.get("default", MISSING)


@handles(CALLERS, Instance)
def _call_instance(ev: Evaluator, instance: Instance, call: Call) -> Value:
    return ev.call(ev.attribute(instance, "__call__", call.site), call)


@handles(ATTRIBUTES, Instance)
def _of_instance(ev: Evaluator, instance: Instance, name: str, site: Site) -> Value:
    if name in instance.slots:
        return instance.slots[name]
    member = instance.cls.lookup(name)
    if isinstance(member, Descriptor):
        if member.kind == "property":
            return ev.apply(member.function, site, instance)
        return _of_class(ev, instance.cls, name, site)
    if isinstance(member, (Function, Native)):
        return Partial(member, (instance,))
    if name in ("_replace", "replace") and member is MISSING and instance.cls.is_record:
        return Partial(api("dataclasses.replace"), (instance,))
    if instance.symbol and (
        member is MISSING or instance.symbol.name
    ):  # Code that was not followed may have set it.
        return part(instance.symbol, name)
    return unknown() if member is MISSING else member


@handles(ATTRIBUTES, Class)
def _of_class(ev: Evaluator, cls: Class, name: str, site: Site) -> Value:
    member = cls.lookup(name)
    if isinstance(member, Descriptor):
        return Partial(member.function, (cls,) if member.kind == "classmethod" else ())
    return unknown() if member is MISSING else member
