/* The ftrace_data.db that MindStudio Insight shows beside a profile. */
#pragma once
#include "convert/write/writers.h"

hb_write_fn hb_insight_write;
