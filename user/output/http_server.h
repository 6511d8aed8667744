/* Serves one page over HTTP, on the caller's thread. However many clients stay silent or send
 * slowly, a new one is answered at once: the oldest connection makes room for it. */
#pragma once

#include "base/error.h"

struct http_page {
    const char *path, *content_type;
    void (*append)(GString *out, void *context);
    void *context;
};

/* Takes a socket that is listening. */
struct http_server *http_server_new(int fd, const struct http_page *page, GError **error);
void http_server_free(struct http_server *server);

/* Answers the requests that have come, and waits for none. */
void http_server_run(struct http_server *server);
