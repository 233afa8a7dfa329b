#include "server/http/address.h"

#include <stdio.h>

#include "base/ascii.h"

static AddressKind kind_of_ipv4(const uint8_t *bytes) {
    if (bytes[0] == 127) return ADDRESS_LOOPBACK;
    return bytes[0] | bytes[1] | bytes[2] | bytes[3] ? ADDRESS_OTHER : ADDRESS_ANY;
}

static AddressKind kind_of_ipv6(const uint8_t *bytes) {
    static const uint8_t zeros[15] = {0}, mapped[12] = {[10] = 0xFF, [11] = 0xFF};
    if (memcmp(bytes, mapped, sizeof mapped) == 0) return kind_of_ipv4(bytes + sizeof mapped);
    if (memcmp(bytes, zeros, sizeof zeros) != 0 || bytes[15] > 1) return ADDRESS_OTHER;
    return bytes[15] ? ADDRESS_LOOPBACK : ADDRESS_ANY;
}

AddressKind address_kind(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return kind_of_ipv4((const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr);
    return kind_of_ipv6((const uint8_t *)&((const struct sockaddr_in6 *)address)->sin6_addr);
}

AddressKind address_kind_of_text(Slice host) {
    char text[64];
    uint8_t bytes[16];
    host = address_without_brackets(host);
    if (host.size >= sizeof text) return ADDRESS_OTHER;
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(host));
    if (strchr(text, '%')) return ADDRESS_OTHER; // libuv would ignore all that follows
    if (uv_inet_pton(AF_INET, text, bytes) == 0) return kind_of_ipv4(bytes);
    return uv_inet_pton(AF_INET6, text, bytes) == 0 ? kind_of_ipv6(bytes) : ADDRESS_OTHER;
}

int address_port(const struct sockaddr *address) {
    return ntohs(address->sa_family == AF_INET ? ((const struct sockaddr_in *)address)->sin_port
                                               : ((const struct sockaddr_in6 *)address)->sin6_port);
}

Slice address_without_port(Slice authority) {
    size_t size = authority.size;
    while (size && ascii_is_digit(authority.data[size - 1])) size--;
    return size && authority.data[size - 1] == ':' ? (Slice){authority.data, size - 1} : authority;
}

Slice address_without_brackets(Slice host) {
    bool bracketed = host.size >= 2 && host.data[0] == '[' && host.data[host.size - 1] == ']';
    return bracketed ? (Slice){host.data + 1, host.size - 2} : host;
}
