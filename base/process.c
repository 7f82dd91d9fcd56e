#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool spawn_and_wait(const char *const *arguments, const char *output, const char *log,
                           int *status, struct error *err) {
    posix_spawn_file_actions_t actions;
    pid_t pid;
    int flags = O_WRONLY | O_CREAT | O_TRUNC;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (output)
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, flags, 0600);
    else
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    if (log) posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, flags, 0600);
    posix_spawnattr_t attributes;
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &interrupt);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    int result =
        posix_spawnp(&pid, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (result != 0)
        return FAIL(err, ERR_ENVIRONMENT, "Check that it is installed.", "cannot run %s: %s",
                    arguments[0], strerror(result));
    while (waitpid(pid, status, 0) < 0)
        if (errno != EINTR)
            return FAIL(err, ERR_ENVIRONMENT, "Try again.", "cannot wait for %s: %s", arguments[0],
                        strerror(errno));
    return true;
}

/* Ctrl-C ends the child alone, so that the caller can clean up after it. */
bool process_run(const char *const *arguments, const char *output, const char *log, int *status,
                 struct error *err) {
    struct sigaction before;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    bool ran = spawn_and_wait(arguments, output, log, status, err);
    sigaction(SIGINT, &before, NULL);
    return ran;
}

struct label process_ending(int status) {
    struct label label;
    if (WIFSIGNALED(status))
        TEXT_FORMAT(label.text, "was ended by signal %d (%s)", WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
    else
        TEXT_FORMAT(label.text, "exited with status %d", WEXITSTATUS(status));
    return label;
}

struct path process_folder(void) {
    struct path self = {""};
    return readlink("/proc/self/exe", self.text, PATH_MAX) > 0 ? path_parent(self.text)
                                                               : path_format(".");
}
