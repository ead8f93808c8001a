/*
 * The tasks that a recorder serves. It is a process apart, so it saves the file however they end.
 * Those of a parallel job share one on a host. They meet at an abstract socket, which has no path
 * to plant a link at, and is gone with its holder however that ends.
 */
#pragma once
#include "capture/supervisor.h"

/* What the recorder tells a task. */
enum hb_crew_news {
	HB_CREW_NONE,
	HB_CREW_STARTED,
	HB_CREW_OTHERS_REMAIN, /* the answer to hb_crew_report_done(), but for the last task */
	HB_CREW_SAVED,
	HB_CREW_FAILED,	  /* and has said why */
	HB_CREW_VANISHED, /* without a word */
};

/*
 * Connects *@task_fd to the recorder of the tasks that give the same @key. The first of them also
 * gets *@listener_fd, else -1, and must start a process that serves it. The caller closes both.
 */
int hb_crew_join(const char *key, int *task_fd, int *listener_fd, struct hb_error *err);

/* For a task on its own: makes both ends. The recorder gives its end to hb_crew_add(). */
int hb_crew_pair(int *task_fd, int *recorder_fd, struct hb_error *err);

/* The next thing that the recorder has said. Does not wait. */
enum hb_crew_news hb_crew_hear(int task_fd);
/* @command_pid is 0 for a task that only waits. */
void hb_crew_report_running(int task_fd, pid_t command_pid);
void hb_crew_ask_for_dump(int task_fd);
/* The task has no more need of recording. Dying says the same. */
void hb_crew_report_done(int task_fd);

/* The recorder's side. Start zeroed but for listener_fd, and release with hb_crew_dismiss(). */
struct hb_crew {
	int listener_fd; /* -1 for a task on its own */
	HB_VEC(struct hb_crew_task {
		int fd;	   /* -1 once it has gone */
		pid_t pid; /* in our namespace */
		bool is_done;
	})
	tasks;
	HB_VEC(pid_t) new_commands; /* for the caller to take */
	int64_t dump_asked_ns;	    /* the first request that the caller has not cleared, or 0 */
	bool has_started;
	bool has_run; /* some task got that far */
};

int hb_crew_add(struct hb_crew *crew, int fd, pid_t pid);
/* Admits and answers tasks, without waiting. Returns 0 or -ENOMEM. */
int hb_crew_serve(struct hb_crew *crew);
bool hb_crew_is_done(const struct hb_crew *crew);

/* Before recording: fails with -ECANCELED if we are told to stop, or all tasks have left. */
int hb_crew_check_stop(struct hb_crew *crew, const struct hb_supervisor *supervisor,
		       struct hb_error *err);
/* Waits for @nr_tasks, up to @timeout_ns. Fails as hb_crew_check_stop() does. */
int hb_crew_gather(struct hb_crew *crew, size_t nr_tasks, int64_t timeout_ns,
		   const struct hb_supervisor *supervisor, struct hb_error *err);
/* Lets the tasks start, and any that come later. */
void hb_crew_start(struct hb_crew *crew);
void hb_crew_dismiss(struct hb_crew *crew, bool is_saved);
