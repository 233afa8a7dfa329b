// Network addresses, as sockets and URLs hold them.
#pragma once

#include <uv.h>

#include "base/slice.h"

// ADDRESS_ANY is 0.0.0.0 or ::, which listens everywhere but connects to this machine.
typedef enum { ADDRESS_OTHER, ADDRESS_LOOPBACK, ADDRESS_ANY } AddressKind;

AddressKind address_kind(const struct sockaddr *address);
// Looks nothing up: a name is ADDRESS_OTHER.
AddressKind address_kind_of_text(Slice host);
int address_port(const struct sockaddr *address);

// The host of "host" or "host:port".
Slice address_without_port(Slice authority);
// "::1" for "[::1]".
Slice address_without_brackets(Slice host);
