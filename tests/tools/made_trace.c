#include "made_trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE_BYTES 4096
#define HEADER_BYTES (64 << 10)
#define PRIO 120
#define NET_RX 3

enum type {
	SWITCH = 301,
	WAKING,
	IRQ_ENTRY,
	IRQ_EXIT,
	SOFTIRQ_ENTRY,
	SOFTIRQ_EXIT,
};

#define FIELD(declaration, offset, size) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:0;\n"
#define FORMAT(name, id, fields, print)                                                         \
	"name: " name "\nID: " #id "\nformat:\n" FIELD("unsigned short common_type", 0, 2)      \
		FIELD("unsigned char common_flags", 2, 1)                                       \
			FIELD("unsigned char common_preempt_count", 3, 1)                       \
				FIELD("int common_pid", 4, 4) "\n" fields "\nprint fmt: " print \
							      "\n"

/* clang-format off */
static const char page_format[] =
	FIELD(" u64 timestamp", 0, 8) FIELD(" local_t commit", 8, 8)
	FIELD(" int overwrite", 8, 1) FIELD(" char data", 16, 4080);

static const char *const sched_formats[] = {
	FORMAT("sched_switch", 301,
	       FIELD("char prev_comm[16]", 8, 16) FIELD("pid_t prev_pid", 24, 4)
	       FIELD("int prev_prio", 28, 4) FIELD("long prev_state", 32, 8)
	       FIELD("char next_comm[16]", 40, 16) FIELD("pid_t next_pid", 56, 4)
	       FIELD("int next_prio", 60, 4),
	       "\"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s ==> next_comm=%s "
	       "next_pid=%d next_prio=%d\", REC->prev_comm, REC->prev_pid, REC->prev_prio, "
	       "REC->prev_state ? __print_flags(REC->prev_state, \"|\", { 1, \"S\" }, "
	       "{ 2, \"D\" }, { 4, \"T\" }, { 8, \"t\" }, { 16, \"X\" }, { 32, \"Z\" }, "
	       "{ 64, \"P\" }, { 128, \"I\" }) : \"R\", REC->next_comm, REC->next_pid, "
	       "REC->next_prio"),
	FORMAT("sched_waking", 302,
	       FIELD("char comm[16]", 8, 16) FIELD("pid_t pid", 24, 4) FIELD("int prio", 28, 4)
	       FIELD("int target_cpu", 32, 4),
	       "\"comm=%s pid=%d prio=%d target_cpu=%03d\", REC->comm, REC->pid, REC->prio, "
	       "REC->target_cpu"),
	NULL,
};

static const char *const irq_formats[] = {
	FORMAT("irq_handler_entry", 303,
	       FIELD("int irq", 8, 4) FIELD("__data_loc char[] name", 12, 4),
	       "\"irq=%d name=%s\", REC->irq, __get_str(name)"),
	FORMAT("irq_handler_exit", 304, FIELD("int irq", 8, 4) FIELD("int ret", 12, 4),
	       "\"irq=%d ret=%s\", REC->irq, REC->ret ? \"handled\" : \"unhandled\""),
	FORMAT("softirq_entry", 305, FIELD("unsigned int vec", 8, 4),
	       "\"vec=%u [action=%s]\", REC->vec, __print_symbolic(REC->vec, { 3, \"NET_RX\" })"),
	FORMAT("softirq_exit", 306, FIELD("unsigned int vec", 8, 4),
	       "\"vec=%u [action=%s]\", REC->vec, __print_symbolic(REC->vec, { 3, \"NET_RX\" })"),
	NULL,
};
/* clang-format on */

struct common {
	uint16_t type;
	uint8_t flags;
	uint8_t preempt_count;
	int32_t tid;
};

struct task {
	char comm[16];
	int32_t tid;
	int32_t prio;
};

struct cpu {
	struct {
		int64_t time_ns;
		uint64_t nr_bytes;
		char data[PAGE_BYTES - 16];
	} page;
	int64_t last_ns;
	int64_t offset; /* in the file, of the next page; in the first pass, from the CPU's start */
};

struct made_trace {
	FILE *file;
	bool is_text;
	bool is_placed;
	int64_t nr_events;
	int nr_cpus;
	struct cpu cpus[];
};

static void check(bool holds)
{
	if (!holds) {
		perror("make-trace");
		exit(1);
	}
}

struct made_trace *made_open(const char *path, int nr_cpus)
{
	struct made_trace *trace = calloc(1, sizeof(*trace) + (size_t)nr_cpus * sizeof(struct cpu));
	const char *suffix = strrchr(path, '.');

	check(trace && (trace->file = fopen(path, "we")));
	trace->nr_cpus = nr_cpus;
	trace->is_text = suffix && strcmp(suffix, ".txt") == 0;
	if (trace->is_text)
		fputs("# tracer: nop\n#\n", trace->file);
	return trace;
}

static void end_page(struct made_trace *trace, struct cpu *cpu)
{
	if (cpu->page.nr_bytes == 0)
		return;
	if (trace->is_placed)
		check(pwrite(fileno(trace->file), &cpu->page, PAGE_BYTES, cpu->offset) ==
		      PAGE_BYTES);
	cpu->offset += PAGE_BYTES;
	cpu->page.nr_bytes = 0;
}

/* @record starts with room for the common fields. */
static void put_record(struct made_trace *trace, struct made_place place, enum type type,
		       void *record, size_t size)
{
	struct cpu *cpu = &trace->cpus[place.cpu];
	uint32_t head;

	*(struct common *)record = (struct common){ type, place.context, 0, place.current.tid };
	if (cpu->page.nr_bytes + sizeof(head) + size > sizeof(cpu->page.data) ||
	    (place.time_ns - cpu->last_ns) >> 27)
		end_page(trace, cpu);
	if (cpu->page.nr_bytes == 0)
		cpu->page.time_ns = cpu->last_ns = place.time_ns;
	head = (uint32_t)(place.time_ns - cpu->last_ns) << 5 | (uint32_t)size / 4;
	memcpy(cpu->page.data + cpu->page.nr_bytes, &head, sizeof(head));
	memcpy(cpu->page.data + cpu->page.nr_bytes + sizeof(head), record, size);
	cpu->page.nr_bytes += sizeof(head) + size;
	cpu->last_ns = place.time_ns;
}

/* Counts an event. Returns true, with its line begun, if the output is text. */
static bool begin(struct made_trace *trace, struct made_place place)
{
	trace->nr_events++;
	if (trace->is_text)
		fprintf(trace->file, "%16s-%-7d [%03d] d.%c2. %5" PRId64 ".%06" PRId64 ": ",
			place.current.tid ? place.current.name : "<idle>", place.current.tid,
			place.cpu,
			place.context == MADE_IN_TASK	   ? '.'
			: place.context == MADE_IN_HARDIRQ ? 'h'
							   : 's',
			place.time_ns / 1000000000, place.time_ns % 1000000000 / 1000);
	return trace->is_text;
}

static struct task task_of(struct made_task task)
{
	struct task out = { .tid = task.tid, .prio = PRIO };

	strncpy(out.comm, task.name, sizeof(out.comm) - 1);
	return out;
}

void made_switch(struct made_trace *trace, struct made_place place, char state,
		 struct made_task next)
{
	struct {
		struct common common;
		struct task prev;
		int64_t state;
		struct task next;
	} record = { .prev = task_of(place.current),
		     .state = state == 'X' ? 16 : state == 'S',
		     .next = task_of(next) };

	if (begin(trace, place))
		fprintf(trace->file,
			"sched_switch: prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%c ==> "
			"next_comm=%s next_pid=%d next_prio=%d\n",
			place.current.name, place.current.tid, PRIO, state, next.name, next.tid,
			PRIO);
	else
		put_record(trace, place, SWITCH, &record, sizeof(record));
}

void made_waking(struct made_trace *trace, struct made_place place, struct made_task woken,
		 int target_cpu)
{
	struct {
		struct common common;
		struct task woken;
		int32_t target_cpu;
	} record = { .woken = task_of(woken), .target_cpu = target_cpu };

	if (begin(trace, place))
		fprintf(trace->file, "sched_waking: comm=%s pid=%d prio=%d target_cpu=%03d\n",
			woken.name, woken.tid, PRIO, target_cpu);
	else
		put_record(trace, place, WAKING, &record, sizeof(record));
}

void made_irq(struct made_trace *trace, struct made_place place, int irq, bool is_entry)
{
	struct {
		struct common common;
		int32_t irq;
		uint32_t name_place_or_result;
		char name[12];
	} record = { .irq = irq,
		     .name_place_or_result = is_entry ? 12 << 16 | 16 : 1,
		     .name = "mlx5_comp" };

	if (!begin(trace, place))
		put_record(trace, place, is_entry ? IRQ_ENTRY : IRQ_EXIT, &record,
			   sizeof(record) - (is_entry ? 0 : sizeof(record.name)));
	else if (is_entry)
		fprintf(trace->file, "irq_handler_entry: irq=%d name=%s\n", irq, record.name);
	else
		fprintf(trace->file, "irq_handler_exit: irq=%d ret=handled\n", irq);
}

void made_softirq(struct made_trace *trace, struct made_place place, bool is_entry)
{
	struct {
		struct common common;
		uint32_t vector;
	} record = { .vector = NET_RX };

	if (begin(trace, place))
		fprintf(trace->file, "softirq_%s: vec=%d [action=NET_RX]\n",
			is_entry ? "entry" : "exit", NET_RX);
	else
		put_record(trace, place, is_entry ? SOFTIRQ_ENTRY : SOFTIRQ_EXIT, &record,
			   sizeof(record));
}

int64_t made_nr_events(const struct made_trace *trace)
{
	return trace->nr_events;
}

static void put_number(FILE *file, uint64_t value, size_t width)
{
	fwrite(&value, width, 1, file);
}

static void put_word(FILE *file, const char *word)
{
	fwrite(word, strlen(word) + 1, 1, file);
}

static void put_text(FILE *file, const char *text)
{
	put_number(file, strlen(text), 8);
	fputs(text, file);
}

static void put_system(FILE *file, const char *name, const char *const *formats)
{
	size_t nr = 0;

	while (formats[nr])
		nr++;
	put_word(file, name);
	put_number(file, nr, 4);
	for (size_t i = 0; i < nr; i++)
		put_text(file, formats[i]);
}

/* See trace-cmd.dat.v6(5). Little-endian machines only. */
static void put_header(struct made_trace *trace)
{
	const uint64_t clock_option = 4;
	FILE *file = trace->file;
	int64_t offset = HEADER_BYTES + (int64_t)trace->nr_cpus / 256 * PAGE_BYTES;

	put_word(file, "\x17\x08\x44tracing6");
	put_number(file, sizeof(uint64_t) << 8, 2);
	put_number(file, PAGE_BYTES, 4);
	put_word(file, "header_page");
	put_text(file, page_format);
	put_word(file, "header_event");
	put_text(file, "");
	put_number(file, 0, 4);
	put_number(file, 2, 4);
	put_system(file, "sched", sched_formats);
	put_system(file, "irq", irq_formats);
	put_number(file, 0, 8); /* no symbols, and no printk formats */
	put_text(file, "");
	put_number(file, (uint64_t)trace->nr_cpus, 4);
	put_word(file, "options  ");
	put_number(file, clock_option, 8); /* empty, and then the end of the options */
	put_word(file, "flyrecord");
	for (struct cpu *cpu = trace->cpus; cpu < trace->cpus + trace->nr_cpus; cpu++) {
		int64_t nr_bytes = cpu->offset;

		put_number(file, (uint64_t)offset, 8);
		put_number(file, (uint64_t)nr_bytes, 8);
		cpu->offset = offset;
		offset += nr_bytes;
	}
	put_text(file, "[mono_raw]");
}

bool made_needs_second_pass(struct made_trace *trace)
{
	for (int cpu = 0; cpu < trace->nr_cpus; cpu++)
		end_page(trace, &trace->cpus[cpu]);
	if (trace->is_text || trace->is_placed)
		return false;
	put_header(trace);
	trace->is_placed = true;
	trace->nr_events = 0;
	return true;
}

void made_close(struct made_trace *trace)
{
	check(!ferror(trace->file) && fclose(trace->file) == 0);
	free(trace);
}
