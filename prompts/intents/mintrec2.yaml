# The descriptions and examples are model-written. The examples stand in only until the corpus
# is prepared; then the prompts show rows of its train split.
setting: among friends, flatmates and colleagues, in television comedies
intents:
  Acknowledge:
    description: Signal that one has heard or understood, without taking a side.
    confusable: [Agree, Confirm]
    examples:
      - ah, okay, got that.
      - right, noted.
      - mm, i hear you.
      - oh, so that's what you meant.
  Advise:
    description: Suggest what someone might do, leaving the choice to them.
    confusable: [Arrange, Comfort]
    examples:
      - maybe sleep on it before you quit.
      - you should get that in writing.
      - why not just ask her directly?
      - i'd lift with the knees if i were you.
  Agree:
    description: Take the same view as the other speaker, or go along with their proposal.
    confusable: [Praise, Comfort]
    examples:
      - yep, that's how i see it too.
      - fair point, let's do it your way.
      - totally, the blue one's better.
      - mm-hmm, couldn't have said it better.
  Apologise:
    description: Own up to a fault or a nuisance and show regret for it.
    confusable: [Comfort]
    examples:
      - sorry, i grabbed your mug by mistake.
      - that was out of line, my bad.
      - i shouldn't have snapped at you earlier.
      - forgive me, i totally forgot your shift.
  Arrange:
    description: Hand out tasks or settle who does what and when.
    confusable: [Advise, Ask for help]
    examples:
      - you two take the loading dock.
      - everybody meet up front at nine.
      - i need you on returns after lunch.
      - we'll split up, i'll do the back aisles.
  Ask for help:
    description: Ask someone to lend a hand or do one a favour.
    confusable: [Arrange, Advise]
    examples:
      - could you grab the other end of this?
      - can somebody show me how this thing works?
      - any chance you'd swap shifts with me?
      - i'm stuck, give me a hand here.
  Asking for opinions:
    description: Ask what someone thinks or would prefer.
    confusable: [Confirm, Doubt]
    examples:
      - which one looks better on me?
      - so how'd you like the movie?
      - should i call him or wait?
      - be honest, is this too much?
  Care:
    description: Show concern for someone, often by asking how they are.
    confusable: [Comfort, Greet]
    examples:
      - you look pale, did you eat today?
      - how's your mom doing after the surgery?
      - is your wrist still bothering you?
      - you've been quiet, everything all right at home?
  Comfort:
    description: Ease someone's worry or sadness with reassurance or sympathy.
    confusable: [Care, Advise]
    examples:
      - hey, everybody messes up their first week.
      - it'll blow over, i promise.
      - don't beat yourself up over one bad day.
      - you've still got all of us.
  Complain:
    description: Voice displeasure about a situation or about how one is being treated.
    confusable: [Criticize, Oppose]
    examples:
      - ugh, this scanner has been dead all week.
      - why am i always the one stuck closing?
      - nobody ever restocks the break room.
      - my feet are killing me and it's not even noon.
  Confirm:
    description: Check that something is so, or state that it is.
    confusable: [Doubt, Acknowledge]
    examples:
      - so we're still on for seven?
      - you locked the door, right?
      - yes, that's the one i ordered.
      - and that's with two t's?
  Criticize:
    description: Tell someone what is wrong with their conduct or their work.
    confusable: [Complain, Taunt]
    examples:
      - you stacked these completely wrong.
      - that was a selfish thing to pull.
      - you never listen to a word anyone says.
      - this report is just sloppy, dale.
  Doubt:
    description: Show disbelief or puzzlement, often as a question.
    confusable: [Confirm, Oppose]
    examples:
      - wait, you expect me to believe that?
      - since when do you like opera?
      - how would that even work?
      - he actually said that?
  Emphasize:
    description: Stress a point so that it sinks in.
    confusable: [Warn, Explain]
    examples:
      - and i mean every single box.
      - i said tuesday, tues-day.
      - this really, really matters to me.
      - not some of it, all of it.
  Explain:
    description: Give the reason for something, or make its meaning clear.
    confusable: [Inform, Emphasize]
    examples:
      - i only left because the alarm went off.
      - what i meant was, it's temporary.
      - see, the heat makes the metal expand.
      - it's just that my car wouldn't start.
  Flaunt:
    description: Show off one's own abilities, possessions or standing.
    confusable: [Praise, Inform]
    examples:
      - i've been top seller three months running.
      - these boots cost more than your rent.
      - please, i could do inventory blindfolded.
      - the district manager calls me personally.
  Greet:
    description: Say hello or welcome someone on meeting them.
    confusable: [Introduce, Care]
    examples:
      - morning, early birds.
      - hey, stranger, long time.
      - hi there, welcome on in.
      - oh, hey, paula, good to see you.
  Inform:
    description: Pass on a fact or a piece of news.
    confusable: [Introduce, Arrange]
    examples:
      - the delivery got pushed to thursday.
      - corporate changed the return policy.
      - there's a leak over by the freezers.
      - apparently she transferred last month.
  Introduce:
    description: Present a person or a thing to someone who does not know them.
    confusable: [Inform, Greet]
    examples:
      - everyone, meet our new pharmacist.
      - i'm tessa, i run the garden section.
      - and this here is the stockroom.
      - this is my cousin, he's visiting from ohio.
  Invite:
    description: Ask someone to come along or take part.
    confusable: [Advise, Arrange]
    examples:
      - wanna grab dinner with us tonight?
      - you should come to the party saturday.
      - pull up a chair, join us.
      - we need a fourth, you in?
  Joke:
    description: Say something playful or absurd to get a laugh, with no wish to wound.
    confusable: [Taunt, Flaunt]
    examples:
      - if i die here, mark me down half price.
      - me and the vending machine are getting serious.
      - i'm not late, the building's early.
      - quick, act like a mannequin.
  Leave:
    description: Announce that one is going, or take one's leave.
    confusable: [Inform, Greet]
    examples:
      - all right, i'm clocking out.
      - i better run or i'll miss my bus.
      - anyway, i should head back to my aisle.
      - catch you all on monday.
  Oppose:
    description: Disagree with a claim, a view or a plan.
    confusable: [Prevent, Complain]
    examples:
      - no way, that plan's never gonna fly.
      - that's not what happened at all.
      - i don't buy that for a second.
      - nope, moving the shelves is a mistake.
  Plan:
    description: State what one intends to do.
    confusable: [Arrange, Inform]
    examples:
      - i'm gonna repaint the kitchen this weekend.
      - tomorrow i'll tell her everything.
      - first the bank, then i'll pick up the kids.
      - we're moving in the spring.
  Praise:
    description: Speak well of someone or something, with admiration.
    confusable: [Flaunt, Thank]
    examples:
      - that display turned out gorgeous.
      - you handled that customer like a pro.
      - wow, you're quick at this.
      - honestly, best cake i've had all year.
  Prevent:
    description: Stop someone from doing something, or from going on with it.
    confusable: [Oppose, Advise]
    examples:
      - whoa, don't touch that switch.
      - put the ladder down right now.
      - hold it, you can't go back there.
      - quit poking at it, you'll break it.
  Refuse:
    description: Turn down a request, an offer or an invitation.
    confusable: [Oppose, Prevent]
    examples:
      - no thanks, i already ate.
      - i'm not lending you another dime.
      - i'll pass on the karaoke.
      - sorry, can't, not tonight.
  Taunt:
    description: Mock or needle someone, often with sarcasm or exaggeration.
    confusable: [Joke, Criticize]
    examples:
      - oh, look who finally learned to tell time.
      - nice tie, did a clown lend it to you?
      - aw, is the big box too heavy for you?
      - wow, a whole email, you must be exhausted.
  Thank:
    description: Show gratitude for a favour, a gift or a kindness.
    confusable: [Praise]
    examples:
      - thanks for covering my register.
      - i owe you one for the ride.
      - really appreciate you staying late.
      - aw, you got me coffee, thank you.
  Warn:
    description: Alert someone to a danger, or to what will follow if they go on.
    confusable: [Prevent, Advise]
    examples:
      - careful, that pan's still hot.
      - do that again and you're out.
      - watch yourself, she's in a mood.
      - you'll regret opening that.
