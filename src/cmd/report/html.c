#include "cmd/report/html.h"

#include "util/text.h"

#include <string.h>

/* clang-format off */
const char page_style[] =
    ":root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1a2029;--soft:#5d6775;--rule:#e3e6eb;\n"
    "--bad:#d1242f;--heat:#1d5fc4;--c0:#2468d4;--c1:#e2711d;--c2:#15926b;--c3:#9553d6;--c4:#cf3f86;\n"
    "--c5:#0e9fbf;--c6:#a58a00;--c7:#8a5a3c;--c8:#64748b;--c9:#6aa312}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#0f1217;--card:#181d25;--ink:#e6e9ee;--soft:#9aa4b2;\n"
    "--rule:#2b323d;--bad:#ff6b6b;--heat:#3579e0;--c0:#62a0ff;--c1:#ffa04d;--c2:#3ecf9b;--c3:#bd8dff;\n"
    "--c4:#ff7ab8;--c5:#4fd3ee;--c6:#e3c93f;--c7:#c99872;--c8:#a3b1c4;--c9:#a4d955}}\n"
    "*{box-sizing:border-box}\n"
    "body{margin:0;background:var(--page);color:var(--ink);overflow-wrap:anywhere;\n"
    "font:14px/1.45 Inter,system-ui,-apple-system,'Segoe UI',Roboto,sans-serif}\n"
    "main{max-width:1240px;margin:auto;padding:32px 24px 56px}\n"
    "h1{font-size:26px;margin:0}h2{font-size:19px;margin:40px 0 2px}h3{font-size:14px;margin:20px 0 0}\n"
    "p{margin:4px 0;color:var(--soft)}nav{margin-top:10px}nav a{margin-right:16px;color:var(--c0)}\n"
    ".warning{color:var(--ink);border-left:3px solid var(--c1);padding:2px 12px;margin:14px 0}\n"
    ".cards,.tiles{display:grid;gap:14px;margin-top:14px}.cards:empty,.tiles:empty{display:none}\n"
    ".cards{grid-template-columns:repeat(auto-fill,minmax(min(440px,100%),1fr))}\n"
    ".tiles{grid-template-columns:repeat(auto-fill,minmax(220px,1fr))}\n"
    "figure,.tile,.sheet{background:var(--card);border:1px solid var(--rule);border-radius:10px;margin:0;\n"
    "padding:14px 16px;break-inside:avoid}.wide{grid-column:1/-1}.wide svg{max-width:860px;margin:auto}\n"
    "figcaption span{margin-left:8px}figcaption span,.tile span{color:var(--soft);font-size:12.5px}\n"
    ".tile *{display:block}.tile b{font-size:22px;font-weight:600}\n"
    "svg{display:block;width:100%;margin-top:6px;overflow:visible}\n"
    "text{fill:var(--soft);font-size:11.5px;pointer-events:none}.end{text-anchor:end}.mid{text-anchor:middle}\n"
    ".ink{fill:var(--ink)}.light{fill:#fff}.red{fill:var(--bad)}.bad{color:var(--bad)}\n"
    ".grid{stroke:var(--rule)}.axis{stroke:var(--soft)}.whisker{stroke:var(--ink)}\n"
    ".line{fill:none;stroke:currentColor;stroke-width:2;stroke-linejoin:round}\n"
    ".band{fill:currentColor;opacity:.16}.range{stroke:currentColor}\n"
    ".dot{fill:currentColor;stroke:transparent;stroke-width:10}.dot:hover{stroke:currentColor;stroke-width:5}\n"
    ".knee{fill:none;stroke:currentColor;stroke-width:1.5}.bar{fill:currentColor}\n"
    ".peak{stroke:currentColor;stroke-width:1.5;stroke-dasharray:4 4}\n"
    ".limit{stroke:var(--soft);stroke-dasharray:6 4}\n"
    ".answer{border-left:4px solid var(--c2);margin-top:14px}.answer.alarm{border-left-color:var(--bad)}\n"
    ".answer h3{margin:0;color:var(--soft);font-weight:500}.answer p{white-space:pre-line}\n"
    ".answer .lead{color:var(--ink);font-size:17px;font-weight:600}\n"
    ".cross{stroke:var(--bad);stroke-width:2.2;stroke-linecap:round;pointer-events:bounding-box}\n"
    ".cell{fill:var(--heat)}.cell.red{fill:var(--bad)}.cell:hover{stroke:var(--ink);stroke-width:1.5}\n"
    ".legend{display:flex;flex-wrap:wrap;gap:2px 14px;font-size:12.5px;margin-top:4px}\n"
    ".legend i{display:inline-block;width:14px;height:4px;border-radius:2px;background:currentColor;\n"
    "margin:0 6px 3px 0}\n"
    ".sheet{overflow-x:auto;margin-top:14px}summary{cursor:pointer;font-weight:600}\n"
    "table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums}\n"
    "th,td{text-align:left;padding:5px 16px 5px 0;border-top:1px solid var(--rule);vertical-align:top;\n"
    "overflow-wrap:break-word}tr:first-child>*{border:0}th{color:var(--soft);font-weight:500}\n"
    ".n{text-align:right;white-space:nowrap}.facts th{width:160px}\n"
    ".settings{display:flex;flex-wrap:wrap;gap:4px 6px;margin:14px 0 10px;font-size:12px}\n"
    ".settings span{border:1px solid var(--rule);border-radius:5px;padding:1px 7px}\n"
    "#tip{position:fixed;pointer-events:none;white-space:pre-line;max-width:360px;padding:7px 10px;\n"
    "border-radius:6px;background:var(--ink);color:var(--page);font-size:12.5px}\n"
    ".c0{color:var(--c0)}.c1{color:var(--c1)}.c2{color:var(--c2)}.c3{color:var(--c3)}.c4{color:var(--c4)}\n"
    ".c5{color:var(--c5)}.c6{color:var(--c6)}.c7{color:var(--c7)}.c8{color:var(--c8)}.c9{color:var(--c9)}\n";

/* Shows a mark's title at once. Without scripts the browser shows it after its usual delay. */
const char page_script[] =
    "const tip = document.getElementById('tip');\n"
    "addEventListener('pointermove', event => {\n"
    "  const mark = event.target, title = mark.firstElementChild;\n"
    "  if (mark instanceof SVGElement && title && title.tagName == 'title') {\n"
    "    mark.dataset.tip = title.textContent;\n"
    "    title.remove();\n"
    "  }\n"
    "  tip.textContent = mark.dataset?.tip ?? '';\n"
    "  tip.hidden = !tip.textContent;\n"
    "  tip.style.left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20) + 'px';\n"
    "  tip.style.top = Math.max(event.clientY - tip.offsetHeight - 10, 4) + 'px';\n"
    "});\n";
/* clang-format on */

enum { FULL_PAGE = 6 * MIB, WIDE_FIGURE = 700 };

void html_text(FILE *out, const char *text)
{
    for (; *text; text++)
        if (strchr("&<>\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
}

void html_element(FILE *out, const char *tag, const char *attributes, const char *text)
{
    fprintf(out, "<%s%s%s>", tag, *attributes ? " " : "", attributes);
    html_text(out, text);
    fprintf(out, "</%s>", tag);
}

void html_begin_page(FILE *out, const char *title)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n",
          out);
    html_element(out, "title", "", title);
    fprintf(out, "\n<style>\n%s</style></head>\n<body><main>\n", page_style);
}

void html_end_page(FILE *out)
{
    fprintf(out, "</main><div id=\"tip\" hidden></div>\n<script>\n%s</script></body></html>\n", page_script);
}

void html_begin_figure(FILE *out, const char *title, const char *detail, int width, int height)
{
    fprintf(out, "<figure%s><figcaption>", width >= WIDE_FIGURE ? " class=\"wide\"" : "");
    html_element(out, "b", "", title);
    html_element(out, "span", "", detail);
    fprintf(out, "</figcaption>\n<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"", width, height);
    html_text(out, title);
    fputs("\">\n", out);
}

void html_end_svg(FILE *out)
{
    fputs("</svg>\n", out);
}

void html_end_figure(FILE *out)
{
    fputs("</figure>\n", out);
}

void svg_text(FILE *out, const char *class, double x, double y, const char *text)
{
    html_element(out, "text", phrase("class=\"%s\" x=\"%.1f\" y=\"%.1f\"", class, x, y).text, text);
}

void svg_line(FILE *out, const char *class, double x1, double y1, double x2, double y2)
{
    fprintf(out, "<path class=\"%s\" d=\"M%.1f %.1fL%.1f %.1f\"/>", class, x1, y1, x2, y2);
}

bool html_is_full(FILE *out)
{
    return ftell(out) > FULL_PAGE;
}
