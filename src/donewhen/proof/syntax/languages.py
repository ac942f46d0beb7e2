"""What each language's grammar calls things. The rules are written once, in these terms."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


@dataclass(frozen=True)
class Language:
    name: str
    grammar: str  # module:function
    functions: frozenset[str]
    scopes: frozenset[str]
    calls: frozenset[str]
    members: dict[str, tuple[str, str]]  # the fields that hold the owner and the member
    strings: frozenset[str]
    numbers: frozenset[str]
    conditionals: frozenset[str]
    cases: frozenset[str]  # the arms of a switch
    containers: frozenset[str]  # and their entries
    assignments: dict[str, tuple[str, str]]  # the fields that hold the target and the value


PYTHON = Language(
    name="python",
    grammar="tree_sitter_python:language",
    functions=_kinds("function_definition lambda"),
    scopes=_kinds("class_definition"),
    calls=_kinds("call"),
    members={"attribute": ("object", "attribute")},
    strings=_kinds("string"),
    numbers=_kinds("integer float"),
    conditionals=_kinds("if_statement elif_clause conditional_expression"),
    cases=_kinds("case_clause"),
    containers=_kinds(
        "list tuple set dictionary pair expression_list keyword_argument list_pattern tuple_pattern dict_pattern"
    ),
    assignments={"assignment": ("left", "right"), "named_expression": ("name", "value")},
)
JAVASCRIPT = Language(
    name="javascript",
    grammar="tree_sitter_javascript:language",
    functions=_kinds(
        "function_declaration function_expression arrow_function method_definition "
        "generator_function generator_function_declaration"
    ),
    scopes=_kinds("class_declaration abstract_class_declaration class"),
    calls=_kinds("call_expression"),
    members={"member_expression": ("object", "property")},
    strings=_kinds("string template_string"),
    numbers=_kinds("number"),
    conditionals=_kinds("if_statement ternary_expression"),
    cases=_kinds("switch_case"),
    containers=_kinds("array object pair"),
    assignments={"assignment_expression": ("left", "right"), "variable_declarator": ("name", "value")},
)
TYPESCRIPT = replace(JAVASCRIPT, grammar="tree_sitter_typescript:language_typescript")
TSX = replace(JAVASCRIPT, grammar="tree_sitter_typescript:language_tsx")
GO = Language(
    name="go",
    grammar="tree_sitter_go:language",
    functions=_kinds("function_declaration method_declaration func_literal"),
    scopes=_kinds(""),
    calls=_kinds("call_expression"),
    members={"selector_expression": ("operand", "field")},
    strings=_kinds("interpreted_string_literal raw_string_literal rune_literal"),
    numbers=_kinds("int_literal float_literal"),
    conditionals=_kinds("if_statement"),
    cases=_kinds("expression_case"),
    containers=_kinds("literal_value keyed_element expression_list"),
    assignments={
        **dict.fromkeys(("short_var_declaration", "assignment_statement"), ("left", "right")),
        **dict.fromkeys(("var_spec", "const_spec"), ("name", "value")),
    },
)
RUST = Language(
    name="rust",
    grammar="tree_sitter_rust:language",
    functions=_kinds("function_item closure_expression"),
    scopes=_kinds("mod_item"),
    calls=_kinds("call_expression macro_invocation"),
    members={"field_expression": ("value", "field"), "scoped_identifier": ("path", "name")},
    strings=_kinds("string_literal raw_string_literal char_literal"),
    numbers=_kinds("integer_literal float_literal"),
    conditionals=_kinds("if_expression"),
    cases=_kinds("match_arm"),
    containers=_kinds(
        "array_expression tuple_expression token_tree tuple_pattern slice_pattern "
        "field_initializer_list field_initializer"
    ),
    assignments={
        "let_declaration": ("pattern", "value"),
        "assignment_expression": ("left", "right"),
        **dict.fromkeys(("const_item", "static_item"), ("name", "value")),
    },
)

_BY_SUFFIX = {
    ".py": PYTHON,
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), JAVASCRIPT),
    **dict.fromkeys((".ts", ".mts", ".cts"), TYPESCRIPT),
    ".tsx": TSX,
    ".go": GO,
    ".rs": RUST,
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix)
