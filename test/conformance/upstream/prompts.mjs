import { completable } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { embedded, image, text } from './content.mjs';

const fromUser = (...contents) => ({ messages: contents.map((content) => ({ role: 'user', content })) });

export function registerPrompts(server) {
  server.registerPrompt('test_simple_prompt', { description: 'One line of text' }, () =>
    fromUser(text('This is a simple prompt for testing.')),
  );

  const word = completable(z.string(), (typed) => ['paris', 'park', 'party'].filter((each) => each.startsWith(typed)));
  server.registerPrompt(
    'test_prompt_with_arguments',
    { description: 'Quotes its arguments', argsSchema: z.object({ arg1: word, arg2: z.string() }) },
    ({ arg1, arg2 }) => fromUser(text(`Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`)),
  );

  server.registerPrompt(
    'test_prompt_with_embedded_resource',
    { description: 'Embeds a resource', argsSchema: z.object({ resourceUri: z.string() }) },
    ({ resourceUri }) =>
      fromUser(
        embedded(resourceUri, 'Embedded resource content for testing.'),
        text('Please process the embedded resource above.'),
      ),
  );

  server.registerPrompt('test_prompt_with_image', { description: 'Shows an image' }, () =>
    fromUser(image, text('Please analyze the image above.')),
  );
}
