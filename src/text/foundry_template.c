#include "text/foundry_template.h"

#define PATTERNS_FILE "inference_model.json"
#define CONTENT "{Content}"

// Only `prompt` is sure to be there, and it is often a whole conversation of one turn. It is taken
// apart into a preamble, a user's turn, and the opening of the reply.
static const char take_apart[] =
    "{% set lead, _, tail = prompt.partition('" CONTENT "') %}"
    "{% set mark = tail[:tail.find('>') + 1] %}"
    "{% set mark = mark if tail[mark|length:].strip() else '' %}"
    "{% set opening = tail[mark|length:].lstrip() if mark else tail %}"
    "{% set gap = tail[mark|length:tail|length - opening|length] %}"
    "{% set bos = bos_token|default('') %}"
    "{% set start = bos if adds_bos or lead.startswith(bos) else '' %}"
    "{% set lead = lead.removeprefix(bos) %}"
    "{% set own_lead = lead.rpartition(mark + gap)[2] if mark else lead %}"
    "{% set preamble = lead[:lead|length - own_lead|length] %}"
    "{% set asking = own_lead + '" CONTENT "' + mark %}"
    "{% set reply_lead, _, reply_end = assistant.partition('" CONTENT "') %}"
    // Patterns are often trimmed of the line break that follows the role.
    "{% set opening = reply_lead if reply_lead.rstrip() == opening else opening %}"
    "{% set replying = (reply_lead or opening) + '" CONTENT "' +"
    "  (reply_end or mark or eos_token|default('')) %}";

// Without a pattern for it, a system message goes before the text of the next user's.
static const char write_turns[] =
    "{% macro turn(pattern, content) %}"
    "{% set before, _, after = pattern.removeprefix(bos).partition('" CONTENT "') %}"
    "{{ before + content + after + ('' if after.endswith(gap) else gap) }}"
    "{% endmacro %}"
    "{% set state = namespace(carried='') %}"
    "{{ start + ('' if system and messages and messages[0].role == 'system' else preamble) }}"
    "{% for message in messages %}"
    "{% set content = message.content|default('') %}"
    "{% if message.role == 'assistant' %}{{ turn(replying, content) }}"
    "{% elif message.role == 'system' and system %}{{ turn(system, content) }}"
    "{% elif message.role == 'system' and not loop.last %}"
    "{% set state.carried = state.carried + content + '\\n\\n' %}"
    "{% else %}"
    "{{ turn(user if user and not loop.last else asking, state.carried + content) }}"
    "{% set state.carried = '' %}"
    "{% endif %}"
    "{% endfor %}"
    "{{ opening if add_generation_prompt else '' }}";

static bool has_content(const json_t *pattern) {
    return json_is_string(pattern) && strstr(json_string_value(pattern), CONTENT);
}

// A string in JSON is one in Jinja too.
static void define(Buffer *source, const json_t *patterns, const char *role) {
    const json_t *pattern = json_member(patterns, role);
    buffer_printf(source, "{%% set %s = ", role);
    if (has_content(pattern))
        json_append(source, pattern);
    else
        buffer_append_text(source, "''");
    buffer_append_text(source, " %}");
}

bool foundry_template_find(const Checkpoint *checkpoint, bool adds_bos, Buffer *source,
                           Error *error) {
    static const char *const roles[] = {"prompt", "system", "user", "assistant"};
    json_t *file;
    if (!checkpoint_read_json(checkpoint, PATTERNS_FILE, &file, error)) return false;
    const json_t *patterns = json_member(file, "PromptTemplate");
    if (has_content(json_member(patterns, "prompt"))) {
        for (size_t i = 0; i < COUNT_OF(roles); i++) define(source, patterns, roles[i]);
        buffer_printf(source, "{%% set adds_bos = %d %%}%s%s", adds_bos, take_apart, write_turns);
    }
    json_decref(file);
    return !source->failed || FAIL_MEMORY(error);
}
