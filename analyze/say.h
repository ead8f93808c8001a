/* Builds up a finding's advice. */
#pragma once
#include "analyze/report/lang.h"
#include "core/report.h"

#define HB_RECORDER_ADVICE                                                                 \
	HB_N("That is the recorder, hbtrace itself, so it ends with the recording. Start " \
	     "'hbtrace "                                                                   \
	     "record' under taskset, on CPUs that the job does not use.")

/* Appends a stored message: see lang.h. Names from an input must go through hb_printable(). */
int hb_say(struct hb_finding *finding, const char *format, ...) HB_PRINTF(2, 3);

/* Appends a line for the shell, which must hold only numbers and fixed words. */
int hb_add_command(struct hb_finding *finding, const char *format, ...) HB_PRINTF(2, 3);
