/* Writes simulated events as a trace.dat or as the kernel's text. Exits on failure. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct made_task {
	const char *name;
	int32_t tid;
};

/* When, where and under which task an event fires. */
struct made_place {
	int64_t time_ns;
	int cpu;
	enum {
		MADE_IN_TASK = 0,
		MADE_IN_HARDIRQ = 0x08,
		MADE_IN_SOFTIRQ = 0x10
	} context;
	struct made_task current;
};

struct made_trace;

struct made_trace *made_open(const char *path, int nr_cpus);
/* A trace.dat wants the same events twice: first to learn where each CPU's pages go. */
bool made_needs_second_pass(struct made_trace *trace);
void made_close(struct made_trace *trace);

int64_t made_nr_events(const struct made_trace *trace);
/* @state is 'R', 'S' or 'X'. */
void made_switch(struct made_trace *trace, struct made_place place, char state,
		 struct made_task next);
void made_waking(struct made_trace *trace, struct made_place place, struct made_task woken,
		 int target_cpu);
void made_irq(struct made_trace *trace, struct made_place place, int irq, bool is_entry);
void made_softirq(struct made_trace *trace, struct made_place place, bool is_entry);
