#include "cmd/report/html.h"

#include "cmd/report/style.h"
#include "util/text.h"

#include <string.h>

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
