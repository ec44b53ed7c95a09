"""The commonest English words that name nobody and nothing. Redaction and mining both pass over them."""

_LISTED = """a an the i me my he she we us you your it its they them his her our this that these those and or but so if
as at by for from in into of on to with not no is are was were be been am do does did have has had can could would
should must just here there now then also still very please what who when where why how ok okay hi hey hello dear thanks
thank sorry sure yes all any some again back"""

FUNCTION_WORDS = frozenset(_LISTED.split())
