/* A planted /proc and /sys in a temporary directory, new for each test. */
#pragma once
#include "capture/host.h"
#include "core/snapshot.h"
#include "unit.h"

#define TREE_TEST(name) cmocka_unit_test_setup_teardown(name, tree_setup, tree_teardown)

extern struct hb_host host;
extern struct hb_snapshot *snapshot;

int tree_setup(void **state);
int tree_teardown(void **state);

/* The full name of a path in the tree, valid until the next call. */
const char *tree_path(const char *format, ...) HB_PRINTF(1, 2);
/* These make the directories on the way. plant() ends @text with a newline, as the kernel does. */
void plant(const char *text, const char *format, ...) HB_PRINTF(2, 3);
void plant_bytes(const void *bytes, size_t size, const char *format, ...) HB_PRINTF(3, 4);
void plant_link(const char *target, const char *format, ...) HB_PRINTF(2, 3);
void uproot(const char *format, ...) HB_PRINTF(1, 2);
