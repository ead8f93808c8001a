/* Seeded draws that are the same everywhere. */
#pragma once
#include <stddef.h>
#include <stdint.h>

static inline uint32_t roll(uint64_t *dice, size_t nr_sides)
{
	*dice = *dice * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (uint32_t)((*dice >> 33) % nr_sides);
}
