// Leads each request through the access checks to its route.
#pragma once

#include "server/exchange.h"

HttpHandlers router_handlers(Service *service);
