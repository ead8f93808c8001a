/* Lays a profile out as Perfetto tracks: threads, devices, bubbles and counters. */
#pragma once
#include "convert/write/perfetto_stream.h"
#include "core/job.h"
#include "core/report.h"

int hb_pf_write_profiles(struct hb_pf *pf, struct hb_job *job, const struct hb_report *report);
