note: The paper has no result on this corpus. It has scores, not intents, so there is no assist stage.
assist.data: none
