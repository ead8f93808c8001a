/* Reads the Chrome JSON of PyTorch's profiler (Kineto), for CUDA, ROCm or the CPU alone. */
#pragma once
#include "convert/read/formats.h"

/* As struct hb_profile_format describes them. A profile is one file. */
bool hb_kineto_recognise(const char *path, struct hb_str head);
bool hb_kineto_is_copy(const char *path);
int hb_kineto_read(const struct hb_paths *files, bool for_drawing, struct hb_profile **out,
		   struct hb_warnings *warnings, struct hb_error *err);
