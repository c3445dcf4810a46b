/* The frame and style of a page, and text that is safe in it. */
#ifndef CMD_REPORT_HTML_H
#define CMD_REPORT_HTML_H

#include "util/base.h"

#include <stdio.h>

/* The report's style sheet and script. */

/* The classes c0, c1 and so on. */
enum { COLOURS = 10 };

extern const char page_style[], page_script[];

/* Every text from a file reaches the page through one of these two. */
void html_text(FILE *out, const char *text);
void html_element(FILE *out, const char *tag, const char *attributes, const char *text);

void html_begin_page(FILE *out, const char *title);
void html_end_page(FILE *out);

/* A card with a caption, and in it an SVG. Between html_end_svg and html_end_figure comes the legend. */
void html_begin_figure(FILE *out, const char *title, const char *detail, int width, int height);
void html_end_svg(FILE *out);
void html_end_figure(FILE *out);

void svg_text(FILE *out, const char *class, double x, double y, const char *text);
void svg_line(FILE *out, const char *class, double x1, double y1, double x2, double y2);

/* True once the page is so large that it takes no more charts. */
bool html_is_full(FILE *out);

#endif
