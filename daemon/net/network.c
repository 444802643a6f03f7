#include "daemon/net/network.h"

#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    SPARE_DESCRIPTORS = HS_MAX_LINGERING + HS_MONITOR_CONNECTIONS + 64,
    SWEEP_MS = 500,
    LAST_CALL_MS = 1000, /* for a client that has connected, and may be about to send */
};

/* Listening */

static const hs_addresses *addresses_for(const hs_config *config, hs_socket_use use)
{
    return use == HS_FOR_HTTP   ? &config->listen
           : use == HS_FOR_GRPC ? &config->grpc_listen
                                : &config->monitor_listen;
}

static bool shares_port(const hs_addresses *all, const hs_address *address)
{
    for (const hs_address *other = all->at; other < all->at + all->count; other++)
        if (other != address && other->port && address->port && strcmp(other->port, address->port) == 0)
            return true;
    return false;
}

/* A start that failed may have left the endpoint with no transport. */
static void on_accept(void *context, int fd, const struct sockaddr *peer, socklen_t peer_length)
{
    const hs_endpoint *endpoint = context;

    if (endpoint->accept)
        endpoint->accept(context, fd, peer, peer_length);
    else
        close(fd);
}

/* With no address, it adopts `passed_fd`. */
static hs_status listen_on(hs_network *network, const hs_address *address, int passed_fd, hs_socket_use use,
                           hs_error *err)
{
    static const char *const remarks[HS_SOCKET_USES][2] = {
        [HS_FOR_HTTP] = {"", " with TLS"},
        [HS_FOR_GRPC] = {" for gRPC", " for gRPC with TLS"},
        [HS_FOR_MONITORING] = {" for health and metrics"},
    };
    const hs_config *config = network->config;
    const bool is_unix = address ? address->unix_path != NULL : hs_socket_name_of(passed_fd).is_unix,
               has_tls = config->tls_certificate && !is_unix && use != HS_FOR_MONITORING;
    hs_endpoint *endpoint = &network->endpoints[network->endpoint_count];
    hs_listener *listener = &endpoint->listener;

    *endpoint = (hs_endpoint){
        .listener = {.address = address,
                     .remark = remarks[use][has_tls],
                     .on_accept = on_accept,
                     .context = endpoint,
                     .shares_port = address && shares_port(addresses_for(config, use), address)},
        .network = network,
        .use = use,
        .has_tls = has_tls,
    };
    HS_TRY(address ? hs_listener_open(listener, network->loop, err)
                   : hs_listener_adopt(listener, passed_fd, network->loop, err));
    endpoint->name = hs_socket_name_of(listener->fd);
    /* Any other address was opened to others on purpose, and they have names for it that we cannot know. */
    endpoint->checks_hosts = endpoint->name.is_loopback && (use == HS_FOR_MONITORING || !config->keys_file);
    network->endpoint_count++;
    if (use == HS_FOR_MONITORING)
        hs_listener_accept(listener);
    return HS_OK;
}

static bool has_address(const hs_addresses *addresses, const char *text)
{
    for (int i = 0; i < addresses->count; i++)
        if (strcmp(addresses->at[i].text, text) == 0)
            return true;
    return false;
}

static hs_status listen_on_passed(hs_network *network, const hs_passed_sockets *passed, hs_error *err)
{
    for (int i = 0; i < passed->count; i++) {
        const hs_socket_name name = hs_socket_name_of(passed->at[i].fd);
        hs_socket_use use = passed->at[i].use;

        for (hs_socket_use other = HS_FOR_HTTP + 1; other < HS_SOCKET_USES; other++)
            use = has_address(addresses_for(network->config, other), name.text) ? other : use;
        network->is_activated |= use == HS_FOR_HTTP;
        HS_TRY(listen_on(network, NULL, passed->at[i].fd, use, err));
    }
    return HS_OK;
}

static bool was_passed(const hs_passed_sockets *passed, const hs_address *address)
{
    for (int i = 0; i < passed->count; i++)
        if (strcmp(hs_socket_name_of(passed->at[i].fd).text, address->text) == 0)
            return true;
    return false;
}

static hs_status listen_on_each(hs_network *network, hs_socket_use use, const hs_passed_sockets *passed,
                                hs_error *err)
{
    const hs_addresses *addresses = addresses_for(network->config, use);

    for (const hs_address *each = addresses->at; each < addresses->at + addresses->count; each++) {
        if (was_passed(passed, each) || listen_on(network, each, -1, use, err) == HS_OK)
            continue;
        if (passed->count > 0)
            hs_error_append(err,
                            "; systemd already listens on %s for this server, so give the address to it "
                            "instead: systemctl edit hotshape%s.socket",
                            hs_socket_name_of(passed->at[0].fd).text, use == HS_FOR_GRPC ? "-grpc" : "");
        return err->status;
    }
    return HS_OK;
}

static size_t connection_limit(const hs_config *config)
{
    size_t descriptors = hs_raise_descriptor_limit();
    size_t possible = descriptors - HS_MIN(descriptors / 2, SPARE_DESCRIPTORS);

    if (possible < config->max_connections)
        hs_log(HS_LOG_INFO, "the limit on open files allows %zu connections", possible);
    return HS_MIN(possible, config->max_connections);
}

static void on_sweep(uv_timer_t *sweep)
{
    hs_network *network = sweep->data;

    hs_linger_expire(&network->lingering, uv_now(network->loop));
}

hs_status hs_network_open(hs_network *network, uv_loop_t *loop, const hs_credentials *credentials,
                          hs_error *err)
{
    const hs_config *config = credentials->config;
    hs_passed_sockets passed;

    network->loop = loop;
    network->config = config;
    network->credentials = credentials;
    network->max_connections = connection_limit(config);
    network->budget = (hs_body_limits){.max_body_bytes = config->max_body_bytes,
                                       .max_bytes_in_flight = config->max_bytes_in_flight};
    /* So that replicas do not make up the same ids. */
    if (getrandom(&network->next_request_id, sizeof network->next_request_id, GRND_NONBLOCK) < 0)
        network->next_request_id = hs_now_ns() << 20;
    uv_timer_init(loop, &network->sweep);
    network->sweep.data = network;
    uv_timer_start(&network->sweep, on_sweep, SWEEP_MS, SWEEP_MS);

    HS_TRY(hs_passed_sockets_find(&passed, err));
    HS_TRY(listen_on_passed(network, &passed, err));
    for (hs_socket_use use = 0; use < HS_SOCKET_USES; use++)
        if (!network->is_activated || !addresses_for(config, use)->is_default)
            HS_TRY(listen_on_each(network, use, &passed, err));
    return HS_OK;
}

void hs_network_admit(hs_network *network)
{
    for (int i = 0; i < network->endpoint_count; i++)
        hs_listener_accept(&network->endpoints[i].listener);
}

bool hs_network_serves(const hs_network *network, hs_socket_use use)
{
    for (int i = 0; i < network->endpoint_count; i++)
        if (network->endpoints[i].use == use)
            return true;
    return false;
}

/* Serving */

/* Taking the memory is what makes the budget find some. */
static bool has_memory(void)
{
    const bool has_room = hs_memory_take(HS_CONNECTION_MEMORY);

    hs_memory_give(has_room ? HS_CONNECTION_MEMORY : 0);
    return has_room;
}

const char *hs_network_why_full(const hs_endpoint *endpoint)
{
    hs_network *network = endpoint->network;
    const size_t *connections = network->connections;
    const bool is_monitor = endpoint->use == HS_FOR_MONITORING;
    const char *reason = NULL;

    if (is_monitor ? connections[HS_FOR_MONITORING] >= HS_MONITOR_CONNECTIONS
                   : connections[HS_FOR_HTTP] + connections[HS_FOR_GRPC] >= network->max_connections)
        reason = "the server has too many connections (max_connections); " HS_TRY_AGAIN;
    else if (!is_monitor && !has_memory())
        reason = "the server has no memory for another connection (max_memory_bytes); " HS_TRY_AGAIN;
    network->refused_connections += reason != NULL;
    return reason;
}

size_t hs_network_connections(const hs_network *network)
{
    size_t count = 0;

    for (hs_socket_use use = 0; use < HS_SOCKET_USES; use++)
        count += network->connections[use];
    return count;
}

void hs_network_name_request(hs_network *network, hs_request_ids *ids)
{
    char *out = ids->request;

    if (*out)
        return;
    for (int shift = 60; shift >= 0; shift -= 4)
        *out++ = "0123456789abcdef"[network->next_request_id >> shift & 15];
    *out = '\0';
    network->next_request_id++;
}

/* Stopping */

void hs_network_stop_listening(hs_network *network, bool all)
{
    for (int i = 0; i < network->endpoint_count; i++)
        if (all || network->endpoints[i].use != HS_FOR_MONITORING)
            hs_listener_close(&network->endpoints[i].listener);
}

void hs_network_begin_drain(hs_network *network)
{
    network->is_leaving = network->is_draining = true;
    network->finish_ms = network->is_activated ? uv_now(network->loop) + LAST_CALL_MS : 0;
}

/* A gRPC connection closes by itself, once its calls have ended. */
void hs_network_check_drained(hs_network *network)
{
    if (network->is_draining && network->http_requests == 0 && network->connections[HS_FOR_GRPC] == 0 &&
        (uv_now(network->loop) >= network->finish_ms || network->connections[HS_FOR_HTTP] == 0))
        uv_stop(network->loop);
}

void hs_network_close(hs_network *network)
{
    if (!network->loop)
        return;
    uv_close((uv_handle_t *)&network->sweep, NULL);
    hs_linger_expire(&network->lingering, UINT64_MAX);
}
