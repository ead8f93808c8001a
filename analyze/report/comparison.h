/* A comparison, written out. The caller checks the stream for errors. */
#pragma once
#include "analyze/compare/compare.h"

#include <stdio.h>

void hb_comparison_write_text(const struct hb_comparison *comparison, FILE *out);
void hb_comparison_write_json(const struct hb_comparison *comparison, FILE *out);
