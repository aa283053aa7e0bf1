/* Warnings about inputs that are probably a mistake. Each can also be meant, so none is refused. */
#include "rank/commands/train/inputs.h"
#include "shared/base/text.h"

/* A model's vocabulary may be its tokenizer's, padded to a round number. */
enum { VOCABULARY_PADDING_MAX = 1024 };

/* True unless the model is known to learn from nothing but bytes. */
static bool may_know_tokens(const struct train_options *o, const struct inputs *inputs)
{
    const bool mixed = inputs->data.path && inputs->eval.path &&
                       data_is_bytes(&inputs->data) != data_is_bytes(&inputs->eval);
    const bool has_past = o->resume ? !inputs->keeps_layout : o->init[0] != '\0';
    return inputs->task.shape.vocabulary > BYTE_VALUES && (mixed || has_past);
}

static void doubt_file(struct job_start *start, const struct inputs *inputs,
                       const struct data *data)
{
    const struct train_options *o = &start->arguments.options.train;
    char text[FAILURE_TEXT_MAX];
    if (start->arguments.repeated[option_named(COMMAND_TRAIN, data->use) - option_table]) {
        TEXT_SET(text, "--%s takes one file, so only the last counts: %s. Join several into one",
                 data->use, data->path);
        setup_warn(&start->setup, text);
    }
    if (!data_is_bytes(data) || o->format != TOKENS_AUTO)
        return;
    if (data->layout.is_binary)
        TEXT_SET(text,
                 "%s is read as bytes, but is not UTF-8 text. If it holds tokens, add "
                 "--data-format u16 or u32; if bytes are meant, --data-format bytes",
                 data->path);
    else if (may_know_tokens(o, inputs))
        TEXT_SET(text,
                 "there is no tokenizer, so %s is read as bytes. The model has %d tokens, and its "
                 "loss on bytes means nothing unless it learns from bytes alone. Add --tokenizer "
                 "FOLDER, or if bytes are meant, --data-format bytes",
                 data->path, inputs->task.shape.vocabulary);
    else
        return;
    setup_warn(&start->setup, text);
}

void inputs_warn_of_doubts(struct job_start *start, const struct inputs *inputs)
{
    const struct train_options *o = &start->arguments.options.train;
    const struct language *language = &inputs->language;
    const int vocabulary = inputs->task.shape.vocabulary, size = language->tokenizer.size;
    char text[FAILURE_TEXT_MAX];
    doubt_file(start, inputs, &inputs->data);
    doubt_file(start, inputs, &inputs->eval);
    if (o->tokenizer[0] && inputs_saved_folder(o) &&
        (size > vocabulary || size < vocabulary - VOCABULARY_PADDING_MAX)) {
        TEXT_SET(text,
                 "the tokenizer in %s has %d tokens, and the model %d; is it the model's own?",
                 language->files.folder, size, vocabulary);
        setup_warn(&start->setup, text);
    }
    if (!language->has_tokenizer && o->checkpoint[0] && inputs->data.path &&
        !data_is_bytes(&inputs->data) && vocabulary > BYTE_VALUES)
        setup_warn(&start->setup, "the checkpoint will have no tokenizer, so Hugging Face cannot "
                                  "encode text for it; to include one, add --tokenizer FOLDER");
}
