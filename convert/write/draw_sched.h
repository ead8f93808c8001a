/* CPUs, thread states, interrupts and gaps as slices, for viewers that know nothing of ftrace. */
#pragma once
#include "convert/write/canvas.h"

/*
 * Reads @trace, a second opening of the job's, to its end. Comes after hb_draw_profiles(), so that
 * a profiled thread's states go beside its ops.
 */
int hb_draw_scheduler(struct hb_canvas *canvas, struct hb_trace *trace, struct hb_error *err);
