#include "agent/executor/sandbox.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"

/* Newer than Debian 12's headers. */
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define ACCESS_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_READ_WRITE (ACCESS_READ | LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)

static const struct {
    const char *pattern;
    uint64_t access;
} reachable[] = {
    /* The driver loads its PTX compiler later, and asks the kernel about the machine. */
    {"/usr/lib", ACCESS_READ},
    {"/usr/lib64", ACCESS_READ},
    {"/lib", ACCESS_READ},
    {"/lib64", ACCESS_READ},
    {"/etc/ld.so.cache", ACCESS_READ},
    {"/etc/nvidia", ACCESS_READ},
    {"/sys", ACCESS_READ},
    {"/proc", ACCESS_READ},
    {"/dev/urandom", ACCESS_READ},
    /* It names its threads by writing here. */
    {"/proc/self/task", ACCESS_READ_WRITE},
    {"/dev/nvidia*", ACCESS_READ_WRITE},
    {"/dev/dxg", ACCESS_READ_WRITE},
    {"/dev/null", ACCESS_READ_WRITE},
};

static void allow_path(int ruleset, const char *path, uint64_t access) {
    struct landlock_path_beneath_attr rule = {.parent_fd = open(path, O_PATH | O_CLOEXEC)};
    if (rule.parent_fd < 0) return;
    rule.allowed_access = path_is_folder(path) ? access : access & ~LANDLOCK_ACCESS_FS_READ_DIR;
    syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    close(rule.parent_fd);
}

static void allow_matches(int ruleset, const char *pattern, uint64_t access) {
    glob_t matches;
    if (glob(pattern, GLOB_NOSORT, NULL, &matches) != 0) return;
    for (size_t i = 0; i < matches.gl_pathc; i++) allow_path(ruleset, matches.gl_pathv[i], access);
    globfree(&matches);
}

/* Only the driver's own libraries: its folder might be one that also holds the key. */
static void allow_driver_libraries(int ruleset, const struct cuda *cuda) {
    struct link_map *library = NULL;
    if (dlinfo(cuda->library, RTLD_DI_LINKMAP, &library) != 0) return;
    struct path real;
    const char *const places[] = {library->l_name, realpath(library->l_name, real.text)};
    for (size_t i = 0; i < ARRAY_LEN(places) && places[i]; i++) {
        allow_matches(ruleset, path_join(path_parent(places[i]).text, "libnvidia-*").text,
                      ACCESS_READ);
        allow_matches(ruleset, path_join(path_parent(places[i]).text, "libcuda*").text,
                      ACCESS_READ);
    }
}

/* Each returns 0, ENOSYS where the kernel lacks the mechanism, or another errno. */
static int confine_files(const struct cuda *cuda) {
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi < 1) return ENOSYS;
    /* Every right that this kernel knows: 13 at first, then renaming, then truncating. */
    uint64_t handled = (UINT64_C(1) << (12 + min_u64((uint64_t)abi, 3))) - 1;
    struct landlock_ruleset_attr attributes = {.handled_access_fs = handled};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (ruleset < 0) return errno;
    for (size_t i = 0; i < ARRAY_LEN(reachable); i++)
        allow_matches(ruleset, reachable[i].pattern, reachable[i].access & handled);
    allow_driver_libraries(ruleset, cuda);
    int result = syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 ? 0 : errno;
    close(ruleset);
    return result;
}

/* What the driver and the C library use. Anything else fails as if the kernel lacked it. */
static const char *const allowed_calls[] = {
    "read",
    "write",
    "readv",
    "writev",
    "pread64",
    "pwrite64",
    "open",
    "openat",
    "close",
    "lseek",
    "getdents64",
    "stat",
    "fstat",
    "lstat",
    "newfstatat",
    "statx",
    "statfs",
    "fstatfs",
    "access",
    "faccessat",
    "faccessat2",
    "readlink",
    "readlinkat",
    "getcwd",
    "dup",
    "dup2",
    "dup3",
    "pipe",
    "pipe2",
    "eventfd2",
    "memfd_create",
    "ftruncate",
    "poll",
    "ppoll",
    "select",
    "pselect6",
    "epoll_create1",
    "epoll_ctl",
    "epoll_wait",
    "epoll_pwait",
    "mmap",
    "munmap",
    "mremap",
    "mprotect",
    "madvise",
    "brk",
    "mlock",
    "munlock",
    "mbind",
    "get_mempolicy",
    "set_mempolicy",
    "futex",
    "set_robust_list",
    "rseq",
    "membarrier",
    "sched_yield",
    "sched_getaffinity",
    "sched_get_priority_max",
    "sched_get_priority_min",
    "sched_getparam",
    "sched_getscheduler",
    "getcpu",
    "nanosleep",
    "clock_nanosleep",
    "clock_gettime",
    "clock_getres",
    "gettimeofday",
    "time",
    "getrandom",
    "uname",
    "sysinfo",
    "getrusage",
    "getrlimit",
    "getpid",
    "gettid",
    "getppid",
    "getuid",
    "geteuid",
    "getgid",
    "getegid",
    "prctl",
    "rt_sigaction",
    "rt_sigprocmask",
    "rt_sigreturn",
    "sigaltstack",
    "restart_syscall",
    "exit",
    "exit_group",
    /* The driver will not start without a local socket of its own. It may listen, never connect. */
    "bind",
    "listen",
    "setsockopt",
    "getsockopt",
    "getsockname",
};

static int add_conditional_rules(scmp_filter_ctx filter) {
    const scmp_datum_t low_half = UINT32_MAX; /* The kernel ignores the rest of an int. */
    const struct {
        int call;
        struct scmp_arg_cmp condition;
    } rules[] = {
        {SCMP_SYS(socket), {0, SCMP_CMP_MASKED_EQ, low_half, AF_UNIX}},
        {SCMP_SYS(clone), {0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}},
        {SCMP_SYS(tgkill), {0, SCMP_CMP_EQ, (scmp_datum_t)getpid(), 0}},
        {SCMP_SYS(prlimit64), {0, SCMP_CMP_EQ, 0, 0}},
        {SCMP_SYS(sched_setaffinity), {0, SCMP_CMP_EQ, 0, 0}},
        /* F_SETOWN and its kin, here and among the socket ioctls, would aim SIGIO at any process.
         */
        {SCMP_SYS(fcntl), {1, SCMP_CMP_LT, F_SETOWN, 0}},
        {SCMP_SYS(fcntl), {1, SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0}},
        /* NVIDIA's requests have the type 'F', 'm' or 0, and WSL's 'G'; those of sockets are 0x89.
         */
        {SCMP_SYS(ioctl), {1, SCMP_CMP_MASKED_EQ, 0x8000, 0}},
    };
    int result = 0;
    for (size_t i = 0; result == 0 && i < ARRAY_LEN(rules); i++)
        result =
            seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rules[i].call, 1, &rules[i].condition);
    return result;
}

/* As it starts, the driver connects to MPS, unlinks its socket's name and tends /dev/char. It
 * carries on only if these fail as they would where there is no such file. */
static int add_ordinary_refusals(scmp_filter_ctx filter) {
    static const int calls[] = {SCMP_SYS(connect), SCMP_SYS(unlink), SCMP_SYS(unlinkat),
                                SCMP_SYS(symlink), SCMP_SYS(symlinkat)};
    int result = 0;
    for (size_t i = 0; result == 0 && i < ARRAY_LEN(calls); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOENT), calls[i], 0);
    return result;
}

static int confine_calls(const struct cuda *cuda) {
    (void)cuda;
    if (prctl(PR_GET_SECCOMP) < 0) return ENOSYS;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (!filter) return ENOSYS;
    int result = add_conditional_rules(filter);
    if (result == 0) result = add_ordinary_refusals(filter);
    for (size_t i = 0; result == 0 && i < ARRAY_LEN(allowed_calls); i++) {
        int call = seccomp_syscall_resolve_name(allowed_calls[i]);
        if (call >= 0)
            result =
                seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0); /* Else not on this processor. */
    }
    if (result == 0) result = seccomp_load(filter);
    seccomp_release(filter);
    return -result;
}

/* The driver reserves terabytes of address space, so memory cannot be limited this way. */
static int confine_resources(const struct cuda *cuda) {
    static const struct {
        int resource;
        rlim_t most;
    } limits[] = {{RLIMIT_CORE, 0}, {RLIMIT_FSIZE, MIB(64)}, {RLIMIT_NOFILE, 1024}};
    (void)cuda;
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) != 0) return errno;
        limit.rlim_cur = limit.rlim_max = min_u64(limit.rlim_max, limits[i].most);
        if (setrlimit(limits[i].resource, &limit) != 0) return errno;
    }
    return 0;
}

/* An agent that runs as root, as on most rented machines, must not pass its powers on. */
static int drop_capabilities(const struct cuda *cuda) {
    (void)cuda;
    const uint32_t header[2] = {0x20080522 /* version 3 */, 0 /* this thread */};
    const uint32_t none[6] = {0};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_capset, header, none) == 0
               ? 0
               : errno;
}

bool sandbox_enter(const struct cuda *cuda, struct measurement *measurement, struct error *err) {
    static const struct {
        const char *name;
        int (*apply)(const struct cuda *cuda);
    } mechanisms[] = {
        {"rlimits", confine_resources},
        {"no_capabilities", drop_capabilities},
        {ISOLATION_LANDLOCK, confine_files},
        {"seccomp", confine_calls},
    };
    for (size_t i = 0; i < ARRAY_LEN(mechanisms); i++) {
        int result = mechanisms[i].apply(cuda);
        if (result == ENOSYS) continue;
        if (result != 0)
            return FAIL(
                err, ERR_ENVIRONMENT,
                "Let the container or the service use it; bundles are not run unconfined instead.",
                "cannot apply %s to the executor: %s", mechanisms[i].name, strerror(result));
        TEXT_COPY(measurement->isolation[measurement->isolation_count], mechanisms[i].name);
        measurement->isolation_count++;
    }
    return true;
}
