#include "output/http_server.h"

#include "base/clock.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <string.h>

/* Connections that have sent a request have their own limit, so that those which never do cannot
 * push out a scrape. */
#define MAX_UNANSWERED 48
#define MAX_ANSWERED 16
#define MAX_CLOSING 32 /* shut down by us, and not yet closed by the library */

#define IDLE_SECONDS 10

/* The limit for one run, during which the ring is not read. */
#define MAX_RUN_NS (10 * NS_PER_MS)

struct client {
    int fd;
    GQueue *queue; /* NULL once it has been shut down */
    GList link;
};

struct http_server {
    struct MHD_Daemon *daemon;
    struct http_page page;
    struct MHD_Response *response; /* the page, made at most once in a run */
    GQueue unanswered, answered;   /* oldest first */
};

static void dequeue(struct client *client)
{
    if (client->queue)
        g_queue_unlink(g_steal_pointer(&client->queue), &client->link);
}

static void enqueue(struct client *client, GQueue *queue, unsigned limit)
{
    dequeue(client);
    if (queue->length == limit) {
        struct client *oldest = queue->head->data;
        shutdown(oldest->fd, SHUT_RDWR);
        dequeue(oldest);
    }
    client->queue = queue;
    g_queue_push_tail_link(queue, &client->link);
}

static void note_connection(void *server, struct MHD_Connection *connection, void **context,
                            enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        dequeue(*context);
        g_free(*context);
        return;
    }
    struct client *client = *context = g_new0(struct client, 1);
    client->fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    client->link.data = client;
    enqueue(client, &((struct http_server *)server)->unanswered, MAX_UNANSWERED);
}

static struct MHD_Response *response_of(GString *body, const char *content_type)
{
    const size_t size = body->len;
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
        size, g_string_free(body, false), g_free);

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    return response;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, const char *path)
{
    GString *body = g_string_new(NULL);

    g_string_printf(body, "The only page is GET %s\n", path);
    struct MHD_Response *response = response_of(body, "text/plain");
    const enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_NOT_FOUND, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, G_GNUC_UNUSED const char *version,
                              G_GNUC_UNUSED const char *upload, G_GNUC_UNUSED size_t *upload_size,
                              G_GNUC_UNUSED void **state)
{
    struct http_server *server = context;

    if (strcmp(path, server->page.path) != 0 ||
        (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0))
        return refuse(connection, server->page.path);
    enqueue(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
            &server->answered, MAX_ANSWERED);
    if (!server->response) {
        GString *body = g_string_new(NULL);
        server->page.append(body, server->page.context);
        server->response = response_of(body, server->page.content_type);
    }
    return MHD_queue_response(connection, MHD_HTTP_OK, server->response);
}

struct http_server *http_server_new(int fd, const struct http_page *page, GError **error)
{
    struct http_server *server = g_new0(struct http_server, 1);

    server->page = *page;
    server->daemon =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, server, MHD_OPTION_LISTEN_SOCKET, fd,
                         MHD_OPTION_CONNECTION_LIMIT, MAX_UNANSWERED + MAX_ANSWERED + MAX_CLOSING,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_NOTIFY_CONNECTION,
                         note_connection, server, MHD_OPTION_END);
    if (server->daemon)
        return server;
    error_set(error, "cannot start the HTTP server: %s", g_strerror(errno));
    g_free(server);
    return NULL;
}

void http_server_free(struct http_server *server)
{
    MHD_stop_daemon(server->daemon);
    g_free(server);
}

static bool has_work(struct MHD_Daemon *daemon)
{
    struct pollfd sockets = {MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                             .events = POLLIN};
    MHD_UNSIGNED_LONG_LONG wait_ms;

    return (MHD_get_timeout(daemon, &wait_ms) == MHD_YES && !wait_ms) || poll(&sockets, 1, 0) > 0;
}

void http_server_run(struct http_server *server)
{
    const uint64_t deadline_ns = monotonic_ns() + MAX_RUN_NS;

    /* One turn of the library accepts only ten connections. */
    do
        MHD_run(server->daemon);
    while (has_work(server->daemon) && monotonic_ns() < deadline_ns);
    g_clear_pointer(&server->response, MHD_destroy_response);
}
