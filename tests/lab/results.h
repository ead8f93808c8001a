/* What a finished run leaves on disk. */
#pragma once
#include "run.h"

#include "core/json_writer.h"

/* Each writes one JSON document. */
typedef void lab_document(struct hb_json_writer *json, const struct lab_run *run);
lab_document lab_write_trace_view;
lab_document lab_write_truth;
/* Of a run that is planned and not carried out. */
void lab_write_plan(struct hb_json_writer *json, const struct lab_run *run);

/* Makes the output directory, and fails if it already holds a run. */
int lab_results_prepare(const char *dir, struct hb_error *err);

/* Writes the profile, then truth.json: where that exists, the rest is whole. */
int lab_results_write(const struct lab_run *run, struct hb_error *err);
