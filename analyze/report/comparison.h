/* A comparison, written out. The caller checks the stream for errors. */
#pragma once
#include "analyze/compare/compare.h"
#include "analyze/report/lang.h"

#include <stdio.h>

/* For people, who would read `same` as proof that nothing changed. */
const char *hb_verdict_word(enum hb_verdict verdict, bool is_unclear);
/* Of the devices that have the whole verdict, the one that changed most. */
const struct hb_device_change *hb_decisive_change(const struct hb_comparison *comparison);
/* "Better: step time changed by -16.7%, and Free went from 21.7% to 8.5%." */
struct hb_sentence hb_describe_comparison(const struct hb_comparison *comparison);
/* "better: step time changed by -16.7%; up to 1.0% either way would be noise." */
struct hb_sentence hb_describe_change(const struct hb_device_change *pair);
struct hb_label hb_comparison_footnote(const struct hb_comparison *comparison);

void hb_comparison_write_text(const struct hb_comparison *comparison, FILE *out);
void hb_comparison_write_json(const struct hb_comparison *comparison, FILE *out);
