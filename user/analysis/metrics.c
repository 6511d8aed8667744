#include "analysis/metrics.h"

#include "analysis/exposition.h"
#include "base/clock.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"
#define MAX_CONNECTIONS 16
#define IDLE_SECONDS 10
#define LINGER_TICK_NS (20 * NS_PER_MS)

struct metrics {
    struct sink sink;
    struct profile profile;
    struct MHD_Daemon *server;
    bool linger;
};

bool address_parse(const char *text, struct address *address, GError **error)
{
    g_autofree char *typed = g_strstrip(g_strdup(text));
    g_autofree char *authority = g_strconcat(strchr(typed, ':') ? "//" : "//:", typed, NULL);
    g_autofree char *host = NULL, *service = NULL;
    struct addrinfo *found;
    int port;

    if (strchr(typed, '/') ||
        !g_uri_split(authority, 0, NULL, NULL, &host, &port, NULL, NULL, NULL, NULL) || port < 0)
        return fail(error, "'%s' is not an address; write it like 9464 or 0.0.0.0:9464", text);
    service = g_strdup_printf("%d", port);
    const int failure = getaddrinfo(host && *host ? host : LOOPBACK, service,
                                    &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return fail(error, "cannot find host '%s': %s", host, gai_strerror(failure));
    address->size = found->ai_addrlen;
    memcpy(&address->socket, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

static char *address_text(const struct address *address)
{
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    getnameinfo((const struct sockaddr *)&address->socket, address->size, host, sizeof host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    return g_strdup_printf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

static int listen_at(struct address address, GError **error)
{
    struct sockaddr *where = (struct sockaddr *)&address.socket;
    const int fd = socket(where->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const bool listening = fd >= 0 &&
                           setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                           bind(fd, where, address.size) == 0 && listen(fd, MAX_CONNECTIONS) == 0 &&
                           getsockname(fd, where, &address.size) == 0;
    const int cause = errno;
    g_autofree char *text = address_text(&address);

    if (listening) {
        notice("serving http://%s/metrics", text);
        return fd;
    }
    error_set(error, "cannot listen on %s: %s; give --metrics another address", text,
              g_strerror(cause));
    if (fd >= 0)
        close(fd);
    return -1;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, G_GNUC_UNUSED const char *version,
                              G_GNUC_UNUSED const char *upload, G_GNUC_UNUSED size_t *upload_size,
                              G_GNUC_UNUSED void **state)
{
    const bool found = strcmp(path, "/metrics") == 0 &&
                       (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0);
    GString *page = g_string_new(found ? "" : "The metrics are at GET /metrics\n");

    if (found)
        profile_append_metrics(page, &((struct metrics *)context)->profile);
    const size_t size = page->len;
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
        size, g_string_free(page, false), g_free);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    const enum MHD_Result result =
        MHD_queue_response(connection, found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    MHD_destroy_response(response);
    return result;
}

static void add_event(struct sink *sink, const struct event *event)
{
    profile_add(&((struct metrics *)sink)->profile, event);
}

static enum flow flush(struct sink *sink)
{
    MHD_run(((struct metrics *)sink)->server);
    return FLOW_OPEN;
}

static bool end(struct sink *sink, G_GNUC_UNUSED GError **error)
{
    sigset_t ending;

    if (!((struct metrics *)sink)->linger)
        return true;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    notice("all is read; serving until Ctrl-C");
    while (sigtimedwait(&ending, NULL, &(struct timespec){.tv_nsec = LINGER_TICK_NS}) < 0)
        flush(sink);
    return true;
}

static void metrics_free(struct sink *sink)
{
    struct metrics *metrics = (struct metrics *)sink;

    g_clear_pointer(&metrics->server, MHD_stop_daemon);
    profile_clear(&metrics->profile);
    g_free(metrics);
}

struct sink *metrics_new(const struct address *address, bool linger, GError **error)
{
    const int fd = listen_at(*address, error);

    if (fd < 0)
        return NULL;
    struct metrics *metrics = g_new(struct metrics, 1);
    *metrics = (struct metrics){
        .sink = {.begin = sink_ignore_origin,
                 .event = add_event,
                 .flush = flush,
                 .end = end,
                 .free = metrics_free},
        .server = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, metrics,
                                   MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                                   MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
                                   MHD_OPTION_END),
        .linger = linger};
    profile_init(&metrics->profile, BY_NAME, MAX_METRIC_ROWS);
    if (metrics->server)
        return &metrics->sink;
    error_set(error, "cannot start the HTTP server: %s", g_strerror(errno));
    metrics_free(&metrics->sink);
    return NULL;
}
