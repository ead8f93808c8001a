/* Lays profiles out as tracks: threads, devices, bubbles and counters. */
#pragma once
#include "convert/write/canvas.h"
#include "core/report.h"

int hb_draw_profiles(struct hb_canvas *canvas, const struct hb_report *report);
