#include "server/embedded.h"

#include "util/wait.h"

static void *serve(void *server)
{
    server_run(server);
    return NULL;
}

bool embedded_start(struct embedded *embedded, struct server_options options, struct error *error)
{
    options.embedded = true;
    options.max_memory = INT64_MAX;
    embedded->server = server_open(&options, error);
    if (!embedded->server)
        return false;
    if (thread_start(&embedded->thread, serve, embedded->server, error))
        return true;
    server_close(embedded->server);
    embedded->server = NULL;
    return false;
}

void embedded_stop(struct embedded *embedded)
{
    if (!embedded->server)
        return;
    server_stop(embedded->server);
    pthread_join(embedded->thread, NULL);
    server_close(embedded->server);
    embedded->server = NULL;
}
