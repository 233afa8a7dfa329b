#include "text/jinja/builtins.h"
#include "text/jinja/parser.h"

typedef enum { LEVEL_COMPARISON, LEVEL_SUM, LEVEL_CONCATENATION, LEVEL_PRODUCT, LEVEL_POWER } Level;

static const struct {
    const char *symbol;
    Operator op;
    Level level;
} OPERATORS[] = {
    {"==", OPERATOR_EQUAL, LEVEL_COMPARISON},
    {"!=", OPERATOR_NOT_EQUAL, LEVEL_COMPARISON},
    {"<", OPERATOR_LESS, LEVEL_COMPARISON},
    {"<=", OPERATOR_LESS_EQUAL, LEVEL_COMPARISON},
    {">", OPERATOR_GREATER, LEVEL_COMPARISON},
    {">=", OPERATOR_GREATER_EQUAL, LEVEL_COMPARISON},
    {"in", OPERATOR_IN, LEVEL_COMPARISON},
    {"not", OPERATOR_NOT_IN, LEVEL_COMPARISON},
    {"+", OPERATOR_ADD, LEVEL_SUM},
    {"-", OPERATOR_SUBTRACT, LEVEL_SUM},
    {"~", OPERATOR_CONCATENATE, LEVEL_CONCATENATION},
    {"*", OPERATOR_MULTIPLY, LEVEL_PRODUCT},
    {"/", OPERATOR_DIVIDE, LEVEL_PRODUCT},
    {"//", OPERATOR_FLOOR_DIVIDE, LEVEL_PRODUCT},
    {"%", OPERATOR_MODULO, LEVEL_PRODUCT},
    {"**", OPERATOR_POWER, LEVEL_POWER},
};

static bool accept_operator(Parser *parser, Level level, Operator *op) {
    for (size_t i = 0; i < COUNT_OF(OPERATORS); i++) {
        if (OPERATORS[i].level != level || !parser_accept(parser, OPERATORS[i].symbol)) continue;
        *op = OPERATORS[i].op;
        if (*op == OPERATOR_NOT_IN) parser_expect(parser, "in");
        return true;
    }
    return false;
}

static Node *wrap(Parser *parser, NodeKind kind, Node *left) {
    Node *node = parser_node(parser, kind);
    node->left = left;
    return node;
}

static Node *constant(Parser *parser, Value value) {
    Node *node = parser_node(parser, NODE_CONSTANT);
    node->value = value;
    return node;
}

// Builds a list of constants once, so that `role in ['user', 'tool']` allocates nothing.
static Node *fold(Parser *parser, Node *sequence) {
    List list = {0};
    for (const Node *item = sequence->items; item; item = item->next) {
        if (item->kind != NODE_CONSTANT) return sequence;
        list_push(parser->rt, &list, item->value);
    }
    return constant(parser,
                    value_list(sequence->kind == NODE_LIST ? VALUE_LIST : VALUE_TUPLE, &list));
}

// Says whether another item comes before `closer`, and takes the comma or the closer.
static bool more_items(Parser *parser, const Node *first, const char *closer) {
    if (first && !parser_at(parser, closer)) parser_expect(parser, ",");
    return !parser_accept(parser, closer);
}

static Node *parse_list(Parser *parser) {
    Node *list = parser_node(parser, NODE_LIST), **end = &list->items;
    while (more_items(parser, list->items, "]"))
        end = parser_append(end, parser_expression(parser));
    return fold(parser, list);
}

static Node *parse_dict(Parser *parser) {
    Node *dict = parser_node(parser, NODE_DICT), **end = &dict->items;
    while (more_items(parser, dict->items, "}")) {
        end = parser_append(end, parser_expression(parser));
        parser_expect(parser, ":");
        end = parser_append(end, parser_expression(parser));
    }
    return dict;
}

static Node *parse_group(Parser *parser) {
    Node *node = parser_at(parser, ")") ? parser_node(parser, NODE_TUPLE)
                                        : parser_tuple(parser, parser_expression);
    parser_expect(parser, ")");
    return node->kind == NODE_TUPLE ? fold(parser, node) : node;
}

static Node *parse_literal(Parser *parser) {
    Node *node = constant(parser, parser->current.value);
    parser_advance(parser);
    Writer joined = {.rt = parser->rt};
    while (node->value.kind == VALUE_STRING && parser->current.value.kind == VALUE_STRING) {
        if (!joined.size) write_text(&joined, node->value.text);
        write_text(&joined, parser_advance(parser).value.text);
        node->value.text = writer_text(&joined);
    }
    return node;
}

static Node *parse_name(Parser *parser) {
    Node *node = parser_node(parser, NODE_NAME);
    Text name = node->name = parser_advance(parser).text;
    if (text_is(name, "true") || text_is(name, "True"))
        return constant(parser, value_boolean(true));
    if (text_is(name, "false") || text_is(name, "False"))
        return constant(parser, value_boolean(false));
    if (text_is(name, "none") || text_is(name, "None")) return constant(parser, value_none());
    if (text_is(name, "varargs")) parser->uses |= USES_VARARGS;
    if (text_is(name, "kwargs")) parser->uses |= USES_KWARGS;
    if (text_is(name, "caller")) parser->uses |= USES_CALLER;
    return node;
}

static Node *parse_primary(Parser *parser) {
    if (parser->current.kind == LEXEME_NAME) return parse_name(parser);
    if (parser->current.kind == LEXEME_LITERAL) return parse_literal(parser);
    if (parser_accept(parser, "(")) return parse_group(parser);
    if (parser_accept(parser, "[")) return parse_list(parser);
    if (parser_accept(parser, "{")) return parse_dict(parser);
    parser_reject(parser, "an expression");
}

static Node *parse_argument(Parser *parser) {
    Node *node;
    if (parser_accept(parser, "*")) {
        node = parser_node(parser, NODE_SPREAD);
    } else if (parser_accept(parser, "**")) {
        node = parser_node(parser, NODE_SPREAD_KEYWORDS);
    } else {
        node = parser_expression(parser);
        if (node->kind != NODE_NAME || !parser_accept(parser, "=")) return node;
        node->kind = NODE_KEYWORD;
    }
    node->right = parser_expression(parser);
    return node;
}

static Node *parse_arguments(Parser *parser, Node *call) {
    Node **end = &call->items;
    while (more_items(parser, call->items, ")")) end = parser_append(end, parse_argument(parser));
    return call;
}

static Node *parse_bound(Parser *parser) {
    bool omitted = parser_at(parser, ":") || parser_at(parser, "]");
    return omitted ? constant(parser, value_none()) : parser_expression(parser);
}

static Node *parse_subscript(Parser *parser, Node *object) {
    Node *node = wrap(parser, NODE_ITEM, object), *first = parse_bound(parser);
    if (parser_accept(parser, ":")) {
        node->kind = NODE_SLICE;
        Node **end = parser_append(&node->items, first);
        end = parser_append(end, parse_bound(parser));
        *end = parser_accept(parser, ":") ? parse_bound(parser) : constant(parser, value_none());
    } else {
        node->right = first;
    }
    parser_expect(parser, "]");
    return node;
}

static Node *parse_attribute(Parser *parser, Node *object) {
    bool is_index = parser->current.value.kind == VALUE_INTEGER;
    Node *node = wrap(parser, is_index ? NODE_ITEM : NODE_ATTRIBUTE, object);
    if (is_index)
        node->right = parse_literal(parser);
    else
        node->name = parser_expect_name(parser);
    return node;
}

static Node *parse_postfix(Parser *parser, Node *node) {
    for (;;) {
        if (parser_accept(parser, "."))
            node = parse_attribute(parser, node);
        else if (parser_accept(parser, "["))
            node = parse_subscript(parser, node);
        else if (parser_accept(parser, "("))
            node = parse_arguments(parser, wrap(parser, NODE_CALL, node));
        else
            return node;
    }
}

Node *parser_filter(Parser *parser, Node *input) {
    Node *filter = wrap(parser, NODE_FILTER, input);
    filter->name = parser_expect_name(parser);
    filter->builtin = jinja_find_filter(filter->name);
    return parser_accept(parser, "(") ? parse_arguments(parser, filter) : filter;
}

// As in `x is divisibleby 3`.
static bool at_bare_argument(const Parser *parser) {
    if (parser->current.kind == LEXEME_NAME)
        return !parser_at(parser, "else") && !parser_at(parser, "or") && !parser_at(parser, "and");
    return parser->current.kind == LEXEME_LITERAL || parser_at(parser, "[") ||
           parser_at(parser, "{");
}

static Node *parse_test(Parser *parser, Node *input) {
    Node *test = wrap(parser, NODE_TEST, input);
    bool negated = parser_accept(parser, "not");
    test->name = parser_expect_name(parser);
    test->builtin = jinja_find_test(test->name);
    if (parser_accept(parser, "("))
        parse_arguments(parser, test);
    else if (at_bare_argument(parser))
        test->items = parse_postfix(parser, parse_primary(parser));
    return negated ? wrap(parser, NODE_NOT, test) : test;
}

static Node *parse_signed(Parser *parser) {
    Operator op;
    if (!accept_operator(parser, LEVEL_SUM, &op))
        return parse_postfix(parser, parse_primary(parser));
    jinja_enter(parser->rt);
    Node *node = wrap(parser, NODE_SIGN, parse_signed(parser));
    node->op = op;
    jinja_leave(parser->rt);
    return node;
}

static Node *parse_filtered(Parser *parser) {
    Node *node = parse_signed(parser);
    for (;;) {
        if (parser_accept(parser, "|"))
            node = parser_filter(parser, node);
        else if (parser_accept(parser, "is"))
            node = parse_test(parser, node);
        else
            return node;
    }
}

static Node *parse_binary(Parser *parser, Level level) {
    Node *node = level == LEVEL_POWER ? parse_filtered(parser) : parse_binary(parser, level + 1);
    for (Operator op; accept_operator(parser, level, &op);) {
        node = wrap(parser, NODE_BINARY, node);
        node->op = op;
        node->right =
            level == LEVEL_POWER ? parse_filtered(parser) : parse_binary(parser, level + 1);
    }
    return node;
}

static Node *parse_comparison(Parser *parser) {
    Node *first = parse_binary(parser, LEVEL_SUM), *links = NULL, **end = &links;
    for (Operator op; accept_operator(parser, LEVEL_COMPARISON, &op);) {
        Node *link = parser_node(parser, NODE_BINARY);
        link->op = op;
        link->right = parse_binary(parser, LEVEL_SUM);
        end = parser_append(end, link);
    }
    if (!links) return first;
    Node *node = wrap(parser, NODE_COMPARISON, first);
    node->items = links;
    return node;
}

static Node *parse_negation(Parser *parser) {
    jinja_enter(parser->rt);
    Node *node = parser_accept(parser, "not") ? wrap(parser, NODE_NOT, parse_negation(parser))
                                              : parse_comparison(parser);
    jinja_leave(parser->rt);
    return node;
}

static Node *parse_logic(Parser *parser, const char *word, NodeKind kind, ParseRule *operand) {
    Node *node = operand(parser);
    while (parser_accept(parser, word)) {
        node = wrap(parser, kind, node);
        node->right = operand(parser);
    }
    return node;
}

static Node *parse_conjunction(Parser *parser) {
    return parse_logic(parser, "and", NODE_AND, parse_negation);
}

Node *parser_disjunction(Parser *parser) {
    return parse_logic(parser, "or", NODE_OR, parse_conjunction);
}

Node *parser_expression(Parser *parser) {
    Node *node = parser_disjunction(parser);
    jinja_enter(parser->rt);
    while (parser_accept(parser, "if")) {
        node = wrap(parser, NODE_CONDITIONAL, node);
        node->test = parser_disjunction(parser);
        node->right = parser_accept(parser, "else")
                          ? parser_expression(parser)
                          : constant(parser, value_undefined(text_of("")));
    }
    jinja_leave(parser->rt);
    return node;
}

Node *parser_tuple(Parser *parser, ParseRule *item) {
    Node *first = item(parser);
    if (!parser_at(parser, ",")) return first;
    Node *tuple = parser_node(parser, NODE_TUPLE), **end = parser_append(&tuple->items, first);
    while (parser_accept(parser, ",") && parser->current.kind != LEXEME_CLOSE &&
           !parser_at(parser, ")") && !parser_at(parser, "in"))
        end = parser_append(end, item(parser));
    return tuple;
}
