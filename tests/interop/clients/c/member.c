/* The member of test_libraries.py, on the multithreaded C client. Arguments: sync|async HOSTS NAME.
 *
 * Each request has one completion. The asynchronous form hands it to the library; after the synchronous
 * form we call it ourselves.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

enum { SESSION_MS = 60000, TEXT_BYTES = 256 };

typedef void step(void);

static zhandle_t *zk;
static int async;
static _Atomic int leaving;
static char own_path[TEXT_BYTES], ticket[TEXT_BYTES];

static void check(int rc) {
    if (rc != ZOK) {
        fprintf(stderr, "a request failed: %s\n", zerror(rc));
        exit(1);
    }
}

static void on_change(zhandle_t *handle, int type, int state, const char *path, void *again) {
    if (type != ZOO_SESSION_EVENT && !leaving) ((step *)again)();
}

static void create(const char *path, int mode, string_completion_t done) {
    char name[TEXT_BYTES];
    if (async) check(zoo_acreate(zk, path, NULL, -1, &ZOO_OPEN_ACL_UNSAFE, mode, done, NULL));
    else done(zoo_create(zk, path, NULL, -1, &ZOO_OPEN_ACL_UNSAFE, mode, name, sizeof name), name, NULL);
}

static void children(const char *path, step *again, strings_completion_t done) {
    watcher_fn watcher = again ? on_change : NULL;
    struct String_vector names = {0};
    if (async) check(zoo_awget_children(zk, path, watcher, again, done, NULL));
    else done(zoo_wget_children(zk, path, watcher, again, &names), &names, NULL);
    deallocate_String_vector(&names);
}

static void exists(const char *path, step *again, stat_completion_t done) {
    struct Stat stat;
    if (async) check(zoo_awexists(zk, path, on_change, again, done, NULL));
    else done(zoo_wexists(zk, path, on_change, again, &stat), &stat, NULL);
}

static int by_name(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static void got_members(int rc, const struct String_vector *names, const void *unused) {
    check(rc);
    qsort(names->data, names->count, sizeof *names->data, by_name);
    flockfile(stdout);
    printf("members");
    for (int i = 0; i < names->count; i++) printf(" %s", names->data[i]);
    printf("\n");
    funlockfile(stdout);
}

static void watch_members(void) { children("/group", watch_members, got_members); }

static void got_config(int rc, const char *data, int length, const struct Stat *stat, const void *unused) {
    check(rc);
    printf("config %.*s\n", length, data);
}

static void watch_config(void) {
    if (async) {
        check(zoo_awget(zk, "/config", on_change, watch_config, got_config, NULL));
    } else {
        char data[TEXT_BYTES];
        int length = sizeof data;
        int rc = zoo_wget(zk, "/config", on_change, watch_config, data, &length, NULL);
        got_config(rc, data, length, NULL, NULL);
    }
}

static void got_flag(int rc, const struct Stat *stat, const void *unused) {
    if (rc != ZNONODE) check(rc);
    puts(rc == ZOK ? "flag up" : "flag down");
}

static void watch_flag(void) { exists("/flag", watch_flag, got_flag); }

static void await_turn(void);

static void got_ahead(int rc, const struct Stat *stat, const void *unused) {
    if (rc == ZNONODE) {
        await_turn();
    } else {
        check(rc);
        puts("waiting");
    }
}

static void got_tickets(int rc, const struct String_vector *names, const void *unused) {
    check(rc);
    char ahead[TEXT_BYTES] = "", path[TEXT_BYTES];
    for (int i = 0; i < names->count; i++) {
        snprintf(path, sizeof path, "/lock/%s", names->data[i]);
        if (strcmp(path, ticket) < 0 && strcmp(path, ahead) > 0) strcpy(ahead, path);
    }
    if (*ahead) exists(ahead, await_turn, got_ahead);
    else puts("locked");
}

static void await_turn(void) { children("/lock", NULL, got_tickets); }

static void got_ticket(int rc, const char *path, const void *unused) {
    check(rc);
    snprintf(ticket, sizeof ticket, "%s", path);
    await_turn();
}

static void joined(int rc, const char *path, const void *unused) {
    check(rc);
    watch_members();
    watch_config();
    watch_flag();
}

static void was_set(int rc, const struct Stat *stat, const void *unused) { check(rc); }

static void was_deleted(int rc, const void *unused) { check(rc); }

static void on_session(zhandle_t *handle, int type, int state, const char *path, void *unused) {
    static int has_joined;
    if (state == ZOO_CONNECTED_STATE && !has_joined++) {
        zk = handle;
        create(own_path, ZOO_EPHEMERAL, joined);
    }
}

int main(int argc, char **argv) {
    setlinebuf(stdout);
    zoo_set_debug_level(ZOO_LOG_LEVEL_WARN);
    async = !strcmp(argv[1], "async");
    snprintf(own_path, sizeof own_path, "/group/%s", argv[3]);
    if (!zookeeper_init(argv[2], on_session, SESSION_MS, NULL, NULL, 0)) check(ZSYSTEMERROR);

    char line[TEXT_BYTES], value[TEXT_BYTES];
    while (fgets(line, sizeof line, stdin)) {
        if (sscanf(line, "set %s", value) == 1) {
            int length = strlen(value);
            check(async ? zoo_aset(zk, "/config", value, length, -1, was_set, NULL)
                        : zoo_set(zk, "/config", value, length, -1));
        } else if (!strcmp(line, "lock\n")) {
            create("/lock/ticket-", ZOO_EPHEMERAL_SEQUENTIAL, got_ticket);
        } else if (!strcmp(line, "unlock\n")) {
            check(async ? zoo_adelete(zk, ticket, -1, was_deleted, NULL) : zoo_delete(zk, ticket, -1));
        } else {
            check(ZBADARGUMENTS);
        }
    }
    leaving = 1;
    check(zookeeper_close(zk));
    return 0;
}
