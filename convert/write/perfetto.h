/* Writes a job as one Perfetto trace. */
#pragma once
#include "convert/write/writers.h"

hb_write_fn hb_perfetto_write;
