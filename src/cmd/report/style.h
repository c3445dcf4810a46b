/* The report's style sheet and script. */
#ifndef CMD_REPORT_STYLE_H
#define CMD_REPORT_STYLE_H

/* The classes c0, c1 and so on. */
enum { COLOURS = 10 };

extern const char page_style[], page_script[];

#endif
