# The descriptions and examples are model-written. The examples stand in only until the corpus
# is prepared; then the prompts show rows of its train split.
setting: among close friends in a city, in a television comedy
intents:
  Greeting:
    description: Say hello or goodbye.
    confusable: [Others, Acknowledge]
    examples:
      - Hey, you two, come on in!
      - Morning, sleepyhead.
      - Night, everybody, drive safe.
      - Well hello there, neighbor.
  Question:
    description: Ask for information.
    confusable: [Command, Backchannel]
    examples:
      - Where'd you put the spare key?
      - Did she ever call you back?
      - What time does the play start?
      - Who ate my leftovers?
  Answer:
    description: Give the information that a question asked for.
    confusable: [Statement Non Opinion, Agreement]
    examples:
      - About eight, I think.
      - No, she's still at the office.
      - It's under the couch.
      - Because the train was late.
  Statement Opinion:
    description: State a personal view, feeling or judgement.
    confusable: [Statement Non Opinion, Disagreement]
    examples:
      - That haircut really suits you.
      - I think he's hiding something.
      - This is the worst date of my life.
      - Honestly, the book was better.
  Statement Non Opinion:
    description: State a fact or recount an event, without judging it.
    confusable: [Statement Opinion, Answer]
    examples:
      - My sister lands at six.
      - I ran into your old boss today.
      - They're repainting the hallway.
      - We met back in college.
  Apology:
    description: Show regret for something one did.
    confusable: [Others, Statement Opinion]
    examples:
      - I'm so sorry I missed your show.
      - My fault, I read it wrong.
      - Forgive me, that came out badly.
      - Sorry about your lamp.
  Command:
    description: Tell someone to do something.
    confusable: [Question, Statement Opinion]
    examples:
      - Hand me that towel.
      - Get your feet off the table!
      - Call her right now.
      - Close your eyes and count to ten.
  Agreement:
    description: Accept what the other speaker said or proposed.
    confusable: [Acknowledge, Answer]
    examples:
      - Yeah, you've got a point there.
      - Sure, that works for me.
      - Exactly what I was thinking!
      - Fine, we'll do it your way.
  Disagreement:
    description: Reject what the other speaker said or proposed.
    confusable: [Answer, Statement Opinion]
    examples:
      - No, that is so not how it went.
      - Oh, I did no such thing!
      - Nuh-uh, it was your turn.
      - I really don't see it that way.
  Acknowledge:
    description: Show that one has taken in what was said.
    confusable: [Backchannel, Agreement]
    examples:
      - Okay, got that.
      - Oh, I see how it is.
      - Right, noted.
      - Ah, that explains it.
  Backchannel:
    description: Make a brief sound or remark that lets the other speaker go on.
    confusable: [Acknowledge, Others]
    examples:
      - Mm-hm, mm-hm.
      - Uh-huh, and?
      - Huh, go on.
      - Ohh, yeah?
  Others:
    description: Say something that fits no other act, such as an exclamation, thanks or a name called out.
    confusable: [Backchannel, Greeting]
    examples:
      - Holy smokes!
      - Ow, ow, my toe!
      - Thanks a million.
      - Dana! Dana!
