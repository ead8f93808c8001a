/* A tracefs instance of our own. Nothing outside it is changed. */
#pragma once
#include "core/cpuset.h"
#include "core/error.h"

#define HB_TRACE_CLOCK "mono_raw"

struct hb_instance;

/*
 * Makes a stopped instance that gives each of @cpus a buffer of @buffer_kb. Borrows @tracefs_fd
 * until hb_instance_remove(). Also removes instances that a killed hbtrace left behind.
 */
int hb_instance_create(int tracefs_fd, const struct hb_cpuset *cpus, const struct hb_cpuset *online,
		       int64_t buffer_kb, struct hb_instance **out, struct hb_error *err);
/* Close the files of hb_instance_open() first. Takes NULL. */
void hb_instance_remove(struct hb_instance *instance, struct hb_warnings *warnings);

/* Removes the instances of recorders that have died. */
void hb_instance_remove_stale(int tracefs_fd);

int hb_instance_set_cpus(struct hb_instance *instance, const struct hb_cpuset *cpus,
			 struct hb_error *err);

/* Each @file is relative to the instance's directory. */
int hb_instance_write(struct hb_instance *instance, const char *file, const char *text,
		      struct hb_error *err);
/* Returns text to release with free(), or NULL. */
char *hb_instance_read(struct hb_instance *instance, const char *file);
/* Returns a non-blocking descriptor for reading, or a negative errno. */
int hb_instance_open(struct hb_instance *instance, const char *file, struct hb_error *err);

/* A path to the top directory of tracefs. */
const char *hb_instance_tracefs(const struct hb_instance *instance);

/* Holds any set as a mask. */