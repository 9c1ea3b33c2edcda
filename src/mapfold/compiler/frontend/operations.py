"""Syntax that the `operator` module has no function for. Rules are keyed by these."""

from typing import Any


def _operation(name: str) -> Any:
    def operation() -> None:
        raise NotImplementedError

    operation.__name__ = name
    return operation


#: (*items)
make_tuple = _operation("make_tuple")
make_list = _operation("make_list")
#: (a tuple of its items)
make_set = _operation("make_set")
#: (key, value, key, value, ...)
make_dict = _operation("make_dict")
#: (record) -> the same, for a look-up whose result goes straight into a dict display
deferring = _operation("deferring")
#: (dict, dict)
merge_dicts = _operation("merge_dicts")
#: (*strings)
concatenate = _operation("concatenate")
#: (receiver, name, *arguments)
call_method = _operation("call_method")
#: (receiver, name, *arguments) -> (the changed receiver, the result)
mutate = _operation("mutate")
#: (iterator, *default) -> (the rest of it, what `next` gives)
take_next = _operation("take_next")
#: (receiver, items needed, whether the length is, *arguments of split)
split_fields = _operation("split_fields")
#: (container, key), read by an augmented assignment
item_to_replace = _operation("item_to_replace")
#: (operator, old, more), for an augmented assignment to a name that owns its value
in_place = _operation("in_place")
#: (function, list, *arguments), which gives what `mutate` does
change_heap = _operation("change_heap")
#: (container) -> the same, in a form whose items can be replaced by changed ones
thaw = _operation("thaw")
#: (sequence, start, stop, step)
get_slice = _operation("get_slice")
#: (iterable, targets, position of the starred target or None) -> a tuple
unpack = _operation("unpack")
#: (exception, class or classes) -> bool
catches = _operation("catches")
#: (module name, whether to give its top package)
import_module = _operation("import_module")
#: (value), before an augmented assignment that another name could see if it worked in place
require_immutable = _operation("require_immutable")
#: (object, method name or None) -> whether that call, or an assignment, changes an instance
changes_instance = _operation("changes_instance")
#: Each takes (instance, the classes that other variables hold), and gives the changed instance.
#: Then (name, value, whether by `object.__setattr__`)
set_attribute = _operation("set_attribute")
#: Then (the class of the calling method, *arguments)
initialise_base = _operation("initialise_base")
#: Then (name, *arguments). It gives what `mutate` does
call_changing = _operation("call_changing")
#: (function, *arguments) -> the exceptions that `with function(*arguments)` suppresses
suppressed = _operation("suppressed")
#: (subject, list or dict) -> whether a sequence or a mapping pattern may match it
matches_as = _operation("matches_as")
#: (class, positional patterns, keywords) -> an attribute for each, or None for the subject itself
match_names = _operation("match_names")
#: (subject, those names, a position among them)
match_part = _operation("match_part")
#: (owner, attribute, how it is added to) -> bool
is_tally = _operation("is_tally")
#: (the same three, key or None, amount)
add_to_tally = _operation("add_to_tally")
#: (items) -> the same, in any order if that is lost in a shuffle anyway
before_shuffle = _operation("before_shuffle")
#: (callee, mapping), for `callee(**mapping)`
call_with_mapping = _operation("call_with_mapping")
