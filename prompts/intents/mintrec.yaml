# The descriptions and examples are model-written. The examples stand in only until the corpus
# is prepared; then the prompts show rows of its train split.
setting: among the staff and customers of a big store, in a television comedy
intents:
  Complain:
    description: Voice displeasure about a situation or about how one is being treated.
    confusable: [Criticize, Oppose]
    examples:
      - ugh, this scanner has been dead all week.
      - why am i always the one stuck closing?
      - nobody ever restocks the break room.
      - my feet are killing me and it's not even noon.
  Praise:
    description: Speak well of someone or something, with admiration.
    confusable: [Flaunt, Thank]
    examples:
      - that display turned out gorgeous.
      - you handled that customer like a pro.
      - wow, you're quick at this.
      - honestly, best cake i've had all year.
  Apologise:
    description: Own up to a fault or a nuisance and show regret for it.
    confusable: [Comfort]
    examples:
      - sorry, i grabbed your mug by mistake.
      - that was out of line, my bad.
      - i shouldn't have snapped at you earlier.
      - forgive me, i totally forgot your shift.
  Thank:
    description: Show gratitude for a favour, a gift or a kindness.
    confusable: [Praise]
    examples:
      - thanks for covering my register.
      - i owe you one for the ride.
      - really appreciate you staying late.
      - aw, you got me coffee, thank you.
  Criticize:
    description: Tell someone what is wrong with their conduct or their work.
    confusable: [Complain, Taunt]
    examples:
      - you stacked these completely wrong.
      - that was a selfish thing to pull.
      - you never listen to a word anyone says.
      - this report is just sloppy, dale.
  Agree:
    description: Take the same view as the other speaker, or go along with their proposal.
    confusable: [Praise, Comfort]
    examples:
      - yep, that's how i see it too.
      - fair point, let's do it your way.
      - totally, the blue one's better.
      - mm-hmm, couldn't have said it better.
  Taunt:
    description: Mock or needle someone, often with sarcasm or exaggeration.
    confusable: [Joke, Criticize]
    examples:
      - oh, look who finally learned to tell time.
      - nice tie, did a clown lend it to you?
      - aw, is the big box too heavy for you?
      - wow, a whole email, you must be exhausted.
  Flaunt:
    description: Show off one's own abilities, possessions or standing.
    confusable: [Praise, Inform]
    examples:
      - i've been top seller three months running.
      - these boots cost more than your rent.
      - please, i could do inventory blindfolded.
      - the district manager calls me personally.
  Joke:
    description: Say something playful or absurd to get a laugh, with no wish to wound.
    confusable: [Taunt, Flaunt]
    examples:
      - if i die here, mark me down half price.
      - me and the vending machine are getting serious.
      - i'm not late, the building's early.
      - quick, act like a mannequin.
  Oppose:
    description: Disagree with a claim, a view or a plan.
    confusable: [Prevent, Complain]
    examples:
      - no way, that plan's never gonna fly.
      - that's not what happened at all.
      - i don't buy that for a second.
      - nope, moving the shelves is a mistake.
  Comfort:
    description: Ease someone's worry or sadness with reassurance or sympathy.
    confusable: [Care, Advise]
    examples:
      - hey, everybody messes up their first week.
      - it'll blow over, i promise.
      - don't beat yourself up over one bad day.
      - you've still got all of us.
  Care:
    description: Show concern for someone, often by asking how they are.
    confusable: [Comfort, Greet]
    examples:
      - you look pale, did you eat today?
      - how's your mom doing after the surgery?
      - is your wrist still bothering you?
      - you've been quiet, everything all right at home?
  Inform:
    description: Pass on a fact or a piece of news.
    confusable: [Introduce, Arrange]
    examples:
      - the delivery got pushed to thursday.
      - corporate changed the return policy.
      - there's a leak over by the freezers.
      - apparently she transferred last month.
  Advise:
    description: Suggest what someone might do, leaving the choice to them.
    confusable: [Arrange, Comfort]
    examples:
      - maybe sleep on it before you quit.
      - you should get that in writing.
      - why not just ask her directly?
      - i'd lift with the knees if i were you.
  Arrange:
    description: Hand out tasks or settle who does what and when.
    confusable: [Advise, Ask for help]
    examples:
      - you two take the loading dock.
      - everybody meet up front at nine.
      - i need you on returns after lunch.
      - we'll split up, i'll do the back aisles.
  Introduce:
    description: Present a person or a thing to someone who does not know them.
    confusable: [Inform, Greet]
    examples:
      - everyone, meet our new pharmacist.
      - i'm tessa, i run the garden section.
      - and this here is the stockroom.
      - this is my cousin, he's visiting from ohio.
  Leave:
    description: Announce that one is going, or take one's leave.
    confusable: [Inform, Greet]
    examples:
      - all right, i'm clocking out.
      - i better run or i'll miss my bus.
      - anyway, i should head back to my aisle.
      - catch you all on monday.
  Prevent:
    description: Stop someone from doing something, or from going on with it.
    confusable: [Oppose, Advise]
    examples:
      - whoa, don't touch that switch.
      - put the ladder down right now.
      - hold it, you can't go back there.
      - quit poking at it, you'll break it.
  Greet:
    description: Say hello or welcome someone on meeting them.
    confusable: [Introduce, Care]
    examples:
      - morning, early birds.
      - hey, stranger, long time.
      - hi there, welcome on in.
      - oh, hey, paula, good to see you.
  Ask for help:
    description: Ask someone to lend a hand or do one a favour.
    confusable: [Arrange, Advise]
    examples:
      - could you grab the other end of this?
      - can somebody show me how this thing works?
      - any chance you'd swap shifts with me?
      - i'm stuck, give me a hand here.
