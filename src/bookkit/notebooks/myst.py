"""Parse a page with the parser that the site uses."""

from dataclasses import dataclass
from functools import cache

from docutils.parsers.rst import Directive as DocutilsDirective
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.tree import SyntaxTreeNode as Node
from myst_parser.config.main import MdParserConfig
from myst_parser.parsers.directives import parse_directive_text
from myst_parser.parsers.mdit import create_md_parser

EXTENSIONS = {"colon_fence", "deflist", "dollarmath"}  # as in _config.yml


class ExportError(Exception):
    """A page holds something that a notebook cannot show."""


@dataclass
class Directive:
    name: str
    argument: str
    options: dict
    body: str

    @property
    def folded(self) -> bool:
        return self.name == "dropdown" or "dropdown" in str(self.options.get("class", "")).split()


class _AnyDirective(DocutilsDirective):
    option_spec = {"any": str}
    has_content = True


@cache
def _parser(inline: bool = True) -> MarkdownIt:
    parser = create_md_parser(MdParserConfig(enable_extensions=EXTENSIONS), RendererHTML)
    parser.disable("text_join")  # so that an escape stays as it was written
    return parser if inline else parser.disable("inline")


def parse(text: str, references: dict | None = None, inline: bool = True) -> list[Node]:
    """The text's blocks. `references` collects `[label]: address` lines, and may supply some."""
    env = {"references": {} if references is None else references}
    return Node(_parser(inline).parse(text, env)).children


def parse_inline(text: str) -> Node:
    return Node(_parser().parseInline(text)).children[0]


def directive(node: Node) -> Directive | None:
    if node.type not in ("fence", "colon_fence") or not node.info.strip().startswith("{"):
        return None
    name, _, argument = node.info.strip()[1:].partition("}")
    if name == "code-cell":  # its options are slow to read, and myst-nb has read them
        return Directive(name, argument.strip(), {}, node.content)
    parts = parse_directive_text(_AnyDirective, "", node.content, validate_options=False)
    return Directive(name, argument.strip(), parts.options, "\n".join(parts.body))


def plain_text(node: Node) -> str:
    """The words of a heading or a paragraph, with no markup."""
    if node.type == "myst_role":
        return split_role(node.content)[0]
    if node.type == "softbreak":
        return " "
    if node.type in ("text", "text_special", "code_inline", "math_inline"):
        return node.content
    return "".join(map(plain_text, node.children))


def split_role(content: str) -> tuple[str, str]:
    """The text and the target of `text <target>`. A lone word is both."""
    content = " ".join(content.split())
    text, bracket, target = content.rpartition("<")
    if bracket and text and target.endswith(">"):
        return text.strip(), target[:-1]
    return content, content
