from pagemill.engines.vlm.profiles.profile import NoPrompt as NoPrompt
