"""Has TRL's trainer take one step on a tiny model, whose completions are scripted."""

from clonejudge.trl import Reward
from datasets import Dataset
from solutions import FAITHFUL, HALF_RIGHT, as_reply
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer

letters = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "<end>"]
by_byte = Tokenizer(models.BPE({letter: at for at, letter in enumerate(letters)}, []))
by_byte.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
by_byte.decoder = decoders.ByteLevel()
tokenizer = PreTrainedTokenizerFast(
    tokenizer_object=by_byte, eos_token="<end>", pad_token="<end>"
)


def rollout(prompts, trainer):
    completions = [
        tokenizer.encode(as_reply(files)) for files in (FAITHFUL, HALF_RIGHT)
    ]
    return {
        "prompt_ids": [tokenizer.encode(prompt) for prompt in prompts],
        "completion_ids": completions,
        "logprobs": [[-1.0] * len(ids) for ids in completions],
    }


trainer = GRPOTrainer(
    model=GPT2LMHeadModel(
        GPT2Config(vocab_size=len(letters), n_embd=8, n_layer=1, n_head=1)
    ),
    processing_class=tokenizer,
    reward_funcs=Reward(),
    rollout_func=rollout,
    train_dataset=Dataset.from_list([{"prompt": "Rewrite it.", "task": "task"}]),
    args=GRPOConfig(
        output_dir="trained",
        max_steps=1,
        logging_steps=1,
        num_generations=2,
        per_device_train_batch_size=2,
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
    ),
)
trainer.train()
assert trainer.state.log_history[0]["rewards/clonejudge/mean"] == 0.75, (
    trainer.state.log_history
)
print("all is well")
