/* How wide UTF-8 text is on a terminal. wcwidth() needs a locale, which a server may lack. */
#pragma once
#include "core/base.h"

/* Chinese, Japanese and Korean characters take two columns, and all others one. */
int hb_columns(const char *text);

/* The width for "%*s" that fills @columns with @text. A negative one stays so. */
int hb_padded_width(int columns, const char *text);
/* Both arguments of a "%*s". @text is evaluated twice. */
#define HB_PADDED(columns, text) hb_padded_width(columns, text), (text)

/* How many bytes of @text fit @columns, in whole characters. */
size_t hb_fit(const char *text, int columns);

/* How many bytes of @text to put on a line of @columns. More than fit, if it cannot be broken. */
size_t hb_break_line(const char *text, int columns);

/* Whether @text begins with a Chinese character that is no punctuation. */
bool hb_is_han(const char *text);
