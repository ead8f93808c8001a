/* Puts a device's times on the host's clock. */
#pragma once
#include "core/error.h"
#include "core/profile.h"

/*
 * Corrects each device of @profile whose times contradict the host's, so that no task starts
 * before its launch, and warns. Leaves a sound clock alone. Returns 0 or -ENOMEM.
 */
int hb_correct_drift(struct hb_profile *profile, struct hb_warnings *warnings);
