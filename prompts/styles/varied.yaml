# The default for a server. Every request shows other demonstrations and asks for another speaker,
# mood and manner, against repetition. It gives the real lengths and nearest intents, against drift.
demonstrations: 20
rotate: true
priming:
  - role: user
    content: I am collecting spoken lines to train an intent classifier. They must sound like a transcript of real talk, not like written prose. Are you able to write such lines?
  - role: assistant
    content: I am. I will match the register, length and spelling of your examples, and keep each line to the one intent.
request:
  - "Intent: $intent"
  - "Description: $description"
  - The lines are spoken $setting.
  - |
    Examples of this intent, as quoted data:
    $examples
  - |
    No line may fit one of these better:
    $confusable
  - Real lines typically have $typical words, and most have $shortest to $longest. Keep to that spread.
  - Where it suits the intent, imagine $speaker who is $mood, speaking $manner. Let the topics range widely, starting from $topic.
  - Write $count new utterances with the intent $intent, in the language of the examples. Open each one differently, and copy no example.
  - $format
formats:
  json: 'Reply with JSON alone, in the form {"utterances": ["...", "..."]}'
  list: Reply with a numbered list alone, one utterance on each line.
attributes:
  speaker:
    - a teenager
    - a student
    - a parent
    - a retired person
    - someone new to the place
    - someone in charge
    - someone with little say
    - an old friend of the listener
    - a stranger to the listener
    - a know-it-all
    - a shy person
    - a chatterbox
  mood: [calm, in a hurry, tired, cheerful, irritated, nervous, distracted, sure of themselves, surprised, bored]
  manner:
    - bluntly
    - politely
    - in a roundabout way
    - in fragments
    - with slang
    - with hesitations and restarts
    - in reply to something just said
    - about a concrete detail
    - to a group
    - plainly
  topic:
    - time and schedules
    - money
    - a thing that was lost or broken
    - another person
    - something that just happened
    - plans for later
    - a place
    - a rule or a procedure
    - food or drink
    - a small everyday task
    - health
    - a past event
