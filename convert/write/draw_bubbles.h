/* A device's bubbles, and the chain of causes and threads behind each. */
#pragma once
#include "convert/write/draw_spans.h"
#include "core/report.h"

/* Comes before hb_draw_spans(), which ends each chain on its task. @title names the device. */
int hb_draw_bubbles(struct hb_drawing *drawing, const struct hb_device_report *device,
		    uint32_t track, const char *title);
