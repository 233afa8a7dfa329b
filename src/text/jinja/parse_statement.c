// Several tags need no node of their own: a macro is a `set` of a macro value, a filter block is
// the output of a filtered capture, and a call block passes a macro as `caller`.
#include "text/jinja/parser.h"

static Node *parse_statements(Parser *parser);

static void expect_close(Parser *parser) {
    if (parser->current.kind != LEXEME_CLOSE) parser_reject(parser, "the end of the tag");
    parser_advance(parser);
}

// From the end of an opening tag to the first word of the tag that ends or divides its block.
static Node *parse_body(Parser *parser) {
    parser_accept(parser, ":");
    expect_close(parser);
    return parse_statements(parser);
}

static Node *parse_block(Parser *parser, const char *end) {
    Node *body = parse_body(parser);
    parser_expect(parser, end);
    return body;
}

static Node *parse_if(Parser *parser) {
    Node *node = parser_node(parser, NODE_IF), **end = &node->items;
    for (bool tested = true, more = true; more;) {
        Node *branch = parser_node(parser, NODE_IF);
        if (tested) branch->test = parser_tuple(parser, parser_disjunction);
        branch->body = parse_body(parser);
        end = parser_append(end, branch);
        more = tested && (parser_at(parser, "elif") || parser_at(parser, "else"));
        if (more) tested = text_is(parser_advance(parser).text, "elif");
    }
    parser_expect(parser, "endif");
    return node;
}

static Node *parse_named(Parser *parser, NodeKind kind) {
    Node *node = parser_node(parser, kind);
    node->name = parser_expect_name(parser);
    return node;
}

static Node *parse_target(Parser *parser) {
    if (parser_accept(parser, "(")) {
        jinja_enter(parser->rt);
        Node *inner = parser_tuple(parser, parse_target);
        jinja_leave(parser->rt);
        parser_expect(parser, ")");
        return inner;
    }
    Node *name = parse_named(parser, NODE_NAME);
    if (!parser_accept(parser, ".")) return name;
    Node *member = parse_named(parser, NODE_ATTRIBUTE);
    member->left = name;
    return member;
}

static Node *parse_for(Parser *parser) {
    Node *node = parser_node(parser, NODE_FOR);
    node->left = parser_tuple(parser, parse_target);
    parser_expect(parser, "in");
    node->right = parser_tuple(parser, parser_disjunction);
    if (parser_accept(parser, "if")) node->test = parser_expression(parser);
    node->is_recursive = parser_accept(parser, "recursive");
    bool was_in_loop = parser->in_loop;
    parser->in_loop = true;
    node->body = parse_body(parser);
    parser->in_loop = was_in_loop && !node->is_recursive;
    if (parser_accept(parser, "else")) node->items = parse_body(parser);
    parser->in_loop = was_in_loop;
    parser_expect(parser, "endfor");
    return node;
}

static Node *parse_capture(Parser *parser, bool starts_with_filter, const char *end) {
    Node *capture = parser_node(parser, NODE_CAPTURE);
    Node *node = starts_with_filter ? parser_filter(parser, capture) : capture;
    while (parser_accept(parser, "|")) node = parser_filter(parser, node);
    capture->body = parse_block(parser, end);
    return node;
}

static Node *parse_set(Parser *parser) {
    Node *node = parser_node(parser, NODE_SET);
    node->left = parser_tuple(parser, parse_target);
    node->right = parser_accept(parser, "=") ? parser_tuple(parser, parser_expression)
                                             : parse_capture(parser, false, "endset");
    return node;
}

static Node *parse_filter_block(Parser *parser) {
    Node *node = parser_node(parser, NODE_OUTPUT);
    node->right = parse_capture(parser, true, "endfilter");
    return node;
}

static Node *parse_parameters(Parser *parser) {
    Node *first = NULL, **end = &first;
    while (!parser_accept(parser, ")")) {
        if (first) parser_expect(parser, ",");
        Node *parameter = parse_named(parser, NODE_KEYWORD);
        if (parser_accept(parser, "=")) parameter->right = parser_expression(parser);
        end = parser_append(end, parameter);
    }
    return first;
}

static void parse_macro_body(Parser *parser, Node *macro, const char *end) {
    bool was_in_loop = parser->in_loop;
    unsigned outer_uses = parser->uses;
    parser->in_loop = false;
    parser->uses = 0;
    macro->body = parse_block(parser, end);
    macro->uses = parser->uses;
    parser->in_loop = was_in_loop;
    parser->uses |= outer_uses;
}

static Node *parse_macro(Parser *parser) {
    Node *node = parser_node(parser, NODE_SET), *macro = parser_node(parser, NODE_MACRO);
    node->left = parse_named(parser, NODE_NAME);
    node->right = macro;
    macro->name = node->left->name;
    parser_expect(parser, "(");
    macro->items = parse_parameters(parser);
    parse_macro_body(parser, macro, "endmacro");
    return node;
}

static Node *parse_call_block(Parser *parser) {
    Node *node = parser_node(parser, NODE_OUTPUT), *macro = parser_node(parser, NODE_MACRO);
    Node *keyword = parser_node(parser, NODE_KEYWORD);
    keyword->name = macro->name = text_of("caller");
    keyword->right = macro;
    if (parser_accept(parser, "(")) macro->items = parse_parameters(parser);
    Node *call = node->right = parser_expression(parser);
    if (call->kind != NODE_CALL) parser_reject(parser, "a call");
    keyword->next = call->items;
    call->items = keyword;
    parse_macro_body(parser, macro, "endcall");
    return node;
}

static Node *parse_with(Parser *parser) {
    Node *node = parser_node(parser, NODE_WITH), **end = &node->items;
    while (parser->current.kind != LEXEME_CLOSE) {
        if (node->items) parser_expect(parser, ",");
        Node *set = parser_node(parser, NODE_SET);
        set->left = parser_tuple(parser, parse_target);
        parser_expect(parser, "=");
        set->right = parser_expression(parser);
        end = parser_append(end, set);
    }
    node->body = parse_block(parser, "endwith");
    return node;
}

// transformers marks the assistant's text with this tag, for training. It renders as its body.
static Node *parse_generation(Parser *parser) {
    Node *node = parser_node(parser, NODE_WITH);
    node->body = parse_block(parser, "endgeneration");
    return node;
}

static Node *parse_output(Parser *parser) {
    Node *node = parser_node(parser, NODE_OUTPUT);
    node->right = parser_tuple(parser, parser_expression);
    return node;
}

static Node *parse_tag(Parser *parser) {
    static const struct {
        const char *word;
        ParseRule *parse;
    } tags[] = {
        {"if", parse_if},        {"for", parse_for},
        {"set", parse_set},      {"filter", parse_filter_block},
        {"macro", parse_macro},  {"call", parse_call_block},
        {"with", parse_with},    {"generation", parse_generation},
        {"print", parse_output},
    };
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (parser_accept(parser, tags[i].word)) return tags[i].parse(parser);
    if (parser->in_loop && parser_accept(parser, "break")) return parser_node(parser, NODE_BREAK);
    if (parser->in_loop && parser_accept(parser, "continue"))
        return parser_node(parser, NODE_CONTINUE);
    parser_reject(parser, "a tag that can stand here");
}

static Node *parse_text(Parser *parser) {
    Node *node = parser_node(parser, NODE_OUTPUT);
    node->right = parser_node(parser, NODE_CONSTANT);
    node->right->value = value_string(parser_advance(parser).text);
    return node;
}

static bool at_end_of_block(const Parser *parser) {
    return parser_at(parser, "else") || parser_at(parser, "elif") ||
           slice_starts_with(text_bytes(parser->current.text), slice_of("end"));
}

static Node *parse_statements(Parser *parser) {
    jinja_enter(parser->rt);
    Node *first = NULL, **end = &first;
    while (parser->current.kind != LEXEME_END) {
        if (parser->current.kind == LEXEME_TEXT) {
            Node *text = parse_text(parser);
            if (text->right->value.text.size) end = parser_append(end, text);
            continue;
        }
        bool is_output = parser_advance(parser).kind == LEXEME_OPEN_OUTPUT;
        if (!is_output && at_end_of_block(parser)) break;
        end = parser_append(end, is_output ? parse_output(parser) : parse_tag(parser));
        expect_close(parser);
    }
    jinja_leave(parser->rt);
    return first;
}

const Node *jinja_parse_source(Runtime *rt, Slice source) {
    Parser parser = {.rt = rt, .lexer = jinja_lexer(rt, source)};
    parser_advance(&parser);
    const Node *first = parse_statements(&parser);
    if (parser.current.kind != LEXEME_END) parser_reject(&parser, "a tag that can stand here");
    return first;
}
