/* The XML in which NCCL and PCCL dump a host's topology, and the graphs that they chose on it. */
#pragma once
#include "core/evidence.h"
#include "core/input.h"

bool hb_is_fabric_dump(struct hb_str head);

/* Adds nothing from a damaged dump, whose missing part would pass for missing links. */
int hb_fabric_read(struct hb_evidence *evidence, uint32_t file, struct hb_input *in,
		   struct hb_error *err);
