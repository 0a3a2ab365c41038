# The descriptions are model-written. The examples come from the sample corpus.
setting: between colleagues and neighbours
intents:
  Apologise:
    description: Own up to a fault or a nuisance and show regret for it.
    confusable: [Thank]
  Ask for help:
    description: Ask someone to lend a hand or do one a favour.
    confusable: [Complain]
  Complain:
    description: Voice displeasure about a situation or about how one is being treated.
    confusable: [Ask for help]
  Greet:
    description: Say hello or welcome someone on meeting them.
    confusable: [Thank]
  Praise:
    description: Speak well of someone or something, with admiration.
    confusable: [Thank]
  Thank:
    description: Show gratitude for a favour, a gift or a kindness.
    confusable: [Praise]
