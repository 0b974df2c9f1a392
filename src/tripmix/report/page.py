"""report.html: the sections on one self-contained page."""

from collections.abc import Sequence
from importlib.resources import files

from markdown_it import MarkdownIt

from tripmix.report.markdown import Section

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class _Renderer(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.startswith("data:image/svg+xml;base64,")


def render_page(title: str, sections: Sequence[Section]) -> str:
    style = files("tripmix.report").joinpath("page.css").read_text("utf-8")
    body = _Renderer("js-default").render("\n".join(section.markdown() for section in sections))
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{title}</title>\n<style>{style}</style>\n<h1>{title}</h1>\n{body}</html>\n"
    )
